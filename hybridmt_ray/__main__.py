"""``python -m hybridmt_ray`` is the ``hybridmt`` command."""

from hybridmt_ray.cli import main

main()
