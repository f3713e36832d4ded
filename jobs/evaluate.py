"""The entry point for ``ray job submit``. Takes the arguments of ``hybridmt evaluate``."""

import sys

from hybridmt_ray.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
