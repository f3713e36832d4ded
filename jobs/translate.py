"""The entry point for ``ray job submit``. Takes the arguments of ``hybridmt translate``."""

import sys

from hybridmt_ray.cli import main

if __name__ == "__main__":
    main(["translate", *sys.argv[1:]])
