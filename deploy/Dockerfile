FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/cardiomine
COPY . /source
RUN /opt/cardiomine/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm
COPY --from=build /opt/cardiomine /opt/cardiomine
RUN useradd --system --uid 10001 --home-dir /var/lib/cardiomine cardiomine \
    && install -d -o cardiomine -m 700 /var/lib/cardiomine /var/backups/cardiomine
ENV PATH=/opt/cardiomine/bin:$PATH \
    CARDIOMINE_HOME=/var/lib/cardiomine \
    NUMBA_CACHE_DIR=/var/lib/cardiomine/compiled \
    PYTHONUNBUFFERED=1
USER cardiomine
WORKDIR /var/lib/cardiomine
ENTRYPOINT ["cardiomine"]
CMD ["--help"]
