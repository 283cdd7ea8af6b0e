# TF Serving with this folder's configs. Mount the base path of the exports at /models/samv.
ARG SERVING_VERSION=2.21.0
FROM tensorflow/serving:${SERVING_VERSION}
COPY models.config batching.config /config/
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501", \
    "--model_config_file=/config/models.config", "--model_config_file_poll_wait_seconds=10"]
# No batching, since the server would merge sequences of different lengths and fail all their requests. For a model of
# tables and images, run it with: --enable_batching=true --batching_parameters_file=/config/batching.config
CMD ["--enable_batching=false"]
