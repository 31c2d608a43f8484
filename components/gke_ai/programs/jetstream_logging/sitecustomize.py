"""Drops the lines that JetStream logs for every token. It has no setting for them, and Cloud Logging bills each."""

import logging

logging.getLogger().addFilter(lambda record: record.module != "orchestrator" or record.levelno > logging.INFO)
