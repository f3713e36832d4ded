# The image for rayjob.yaml. From the project's root, after building the wheel into dist/:
#   docker build -f deploy/Dockerfile --build-arg DEVICE=cpu -t hybridmt:0.1.0-cpu .
#   docker build -f deploy/Dockerfile --build-arg DEVICE=gpu -t hybridmt:0.1.0-gpu .
ARG DEVICE=cpu
FROM rayproject/ray:2.61.0-py311-${DEVICE}
COPY dist/ deploy/constraints.txt /tmp/hybridmt/
RUN pip install --no-cache-dir --constraint /tmp/hybridmt/constraints.txt /tmp/hybridmt/*.whl
