"""`otel-bridge serve`."""

import logging
import signal
import sys
import textwrap
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_bridge.cli.options import DATA_DIR_KEY, config_option, data_dir_option, plain_errors
from otel_bridge.tuning import collect_garbage_rarely, reuse_freed_memory

if TYPE_CHECKING:
    from otel_bridge.config import Config
    from otel_bridge.receiver.addresses import Addresses


@click.command("serve")
@config_option
@data_dir_option
@click.option("--otlp-grpc", metavar="HOST:PORT", help="Default: 127.0.0.1:4317.")
@click.option("--otlp-http", metavar="HOST:PORT", help="Default: 127.0.0.1:4318.")
@click.option("--api", metavar="HOST:PORT", help="Default: 127.0.0.1:8091.")
def command(
    config_file: Path | None, data_dir: Path | None, otlp_grpc: str | None, otlp_http: str | None, api: str | None
) -> None:
    """Receive OTLP, and serve evidence, reports and the inspector."""
    reuse_freed_memory()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    from otel_bridge.config import load_config
    from otel_bridge.server.bridge import Bridge

    flags = {
        DATA_DIR_KEY: data_dir,
        "receivers.otlp.protocols.grpc.endpoint": otlp_grpc,
        "receivers.otlp.protocols.http.endpoint": otlp_http,
        "exporters.evidence.api.endpoint": api,
    }
    with plain_errors():
        config = load_config(config_file, flags)
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("otel_bridge").setLevel(config.service.telemetry.logs.level.upper())
        with Bridge(config).running() as bridge:
            collect_garbage_rarely()
            # The link signs its reader in, so it must reach no log.
            inspector_url = bridge.inspector.sign_in_link() if sys.stdout.isatty() else bridge.addresses.api_url
            click.echo(_greeting(config, bridge.addresses, inspector_url))
            stop.wait()


def _greeting(config: "Config", addresses: "Addresses", inspector_url: str) -> str:
    evidence = config.exporters.evidence
    places = {
        "OTLP/gRPC": addresses.otlp_grpc_url,
        "OTLP/HTTP": addresses.otlp_http_url,
        "Target" if addresses.is_target else "API": addresses.api_url,
        "Inspector": inspector_url,
        "Token": evidence.token_path,
        "Store": "PostgreSQL" if evidence.database_url else evidence.data_dir,
    }
    return "\n".join(
        [
            "otel-bridge is ready.",
            *(f"  {name:<10} {place}" for name, place in places.items() if place),
            *(f"  {'Model':<10} {url}" for url in addresses.model_urls.values()),
            "Give an agent:",
            textwrap.indent(addresses.shell_exports(), "  "),
        ]
    )
