"""The entry point for ``ray job submit``. Takes the arguments of ``hybridmt train``."""

import sys

from hybridmt_ray.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
