services:
  serving:
    build: .
    # On loopback, since TF Serving has no authentication.
    ports:
      - "127.0.0.1:8500:8500"
      - "127.0.0.1:8501:8501"
    volumes:
      - "${SAMV_MODELS:?set SAMV_MODELS to the absolute base path of the exports}:/models/samv:ro"
      # The folder, so that the server sees an edit of models.config.
      - ".:/config:ro"
    restart: unless-stopped
