# A first system in minutes, with no neural model. Add --source-lang and --target-lang.
engines: [smt]
