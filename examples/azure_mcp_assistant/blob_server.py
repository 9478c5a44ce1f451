"""An MCP server for Azure Blob Storage, on stdio or, with --port, on streamable HTTP.

It signs in to AZURE_STORAGE_ACCOUNT_URL with DefaultAzureCredential: a managed identity on Azure,
`az login` on a laptop. For Azurite, set AZURE_STORAGE_CONNECTION_STRING instead.
"""

import argparse
import mimetypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from azure.core.credentials import TokenCredential
from azure.core.exceptions import AzureError, HttpResponseError
from azure.identity import DefaultAzureCredential
from azure.storage.blob import BlobClient, BlobServiceClient, ContentSettings
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

MAX_DOWNLOAD_BYTES = 128 * 1024
PAGE_SIZE = 200
READS = ToolAnnotations(read_only_hint=True)
ADDS = ToolAnnotations(destructive_hint=False)
DESTROYS = ToolAnnotations(destructive_hint=True)

Container = Annotated[
    str,
    Field(min_length=3, max_length=63, pattern="^[a-z0-9]+(-[a-z0-9]+)*$", description="The container's name."),
]
Blob = Annotated[str, Field(min_length=1, max_length=1024, description="The blob's name, such as 2027/energy.md.")]
Page = Annotated[str | None, Field(description="The next_page of the previous listing, to go on from there.")]


@contextmanager
def storage_errors() -> Iterator[None]:
    """Tell the model the error's code only: the SDK's message can quote a signed URL or a signature."""
    try:
        yield
    except AzureError as error:
        if isinstance(error, HttpResponseError) and (code := getattr(error, "error_code", None)):
            raise ToolError(f"Blob Storage answered {getattr(code, 'value', code)}.") from None
        raise ToolError(f"Blob Storage gave no answer ({type(error).__name__}); a change may have been made.") from None


def create_server(storage: BlobServiceClient) -> MCPServer:
    server = MCPServer("blob-storage", log_level="WARNING")

    def blob_client(container: str, blob: str) -> BlobClient:
        # HTTP clients resolve these segments, which would lead out of the named container.
        if {".", ".."} & set(blob.replace("\\", "/").split("/")):
            raise ToolError("A blob's name cannot have . or .. as a segment.")
        return storage.get_blob_client(container, blob)

    @server.tool(annotations=READS)
    @storage_errors()
    def list_containers(page: Page = None) -> dict[str, Any]:
        """List the storage account's containers."""
        pages: Any = storage.list_containers(results_per_page=PAGE_SIZE).by_page(page)
        return {"containers": [item.name for item in next(pages)], "next_page": pages.continuation_token}

    @server.tool(annotations=ADDS)
    @storage_errors()
    def create_container(container: Container) -> str:
        """Create a private container."""
        storage.create_container(container)
        return f"Created {container}."

    @server.tool(annotations=DESTROYS)
    @storage_errors()
    def delete_container(container: Container) -> str:
        """Delete an empty container."""
        if next(iter(storage.get_container_client(container).list_blob_names(results_per_page=1)), None):
            raise ToolError("The container is not empty. Delete its blobs first.")
        storage.delete_container(container)
        return f"Deleted {container}."

    @server.tool(annotations=READS)
    @storage_errors()
    def list_blobs(container: Container, prefix: str = "", page: Page = None) -> dict[str, Any]:
        """List the blobs in a container whose names start with the prefix."""
        listing = storage.get_container_client(container).list_blobs(prefix or None, results_per_page=PAGE_SIZE)
        pages: Any = listing.by_page(page)
        blobs = [{"name": item.name, "bytes": item.size} for item in next(pages)]
        return {"blobs": blobs, "next_page": pages.continuation_token}

    @server.tool(annotations=DESTROYS)
    @storage_errors()
    def upload_blob(container: Container, blob: Blob, content: str, overwrite: bool = False) -> str:
        """Store text as a blob. An existing blob is replaced only if overwrite is true."""
        data = content.encode()
        settings = ContentSettings(content_type=f"{mimetypes.guess_type(blob)[0] or 'text/plain'}; charset=utf-8")
        blob_client(container, blob).upload_blob(data, overwrite=overwrite, content_settings=settings)
        return f"Stored {len(data)} bytes as {container}/{blob}."

    @server.tool(annotations=READS)
    @storage_errors()
    def download_blob(container: Container, blob: Blob) -> str:
        """Read a blob of UTF-8 text."""
        download = blob_client(container, blob).download_blob()
        if download.size > MAX_DOWNLOAD_BYTES:
            raise ToolError(f"The blob has {download.size} bytes, and the limit is {MAX_DOWNLOAD_BYTES}.")
        try:
            return download.readall().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ToolError("The blob is not UTF-8 text.") from None

    @server.tool(annotations=DESTROYS)
    @storage_errors()
    def delete_blob(container: Container, blob: Blob) -> str:
        """Delete a blob."""
        blob_client(container, blob).delete_blob()
        return f"Deleted {container}/{blob}."

    return server


def open_storage(credential: Callable[[], TokenCredential]) -> BlobServiceClient:
    # No retries: a write whose answer was lost would be made again, unseen.
    options: dict[str, Any] = {"retry_total": 0, "max_single_get_size": MAX_DOWNLOAD_BYTES}
    if connection_string := os.environ.get("AZURE_STORAGE_CONNECTION_STRING"):
        return BlobServiceClient.from_connection_string(connection_string, **options)
    if url := os.environ.get("AZURE_STORAGE_ACCOUNT_URL"):
        return BlobServiceClient(url, credential(), **options)
    sys.exit("Set AZURE_STORAGE_ACCOUNT_URL, or AZURE_STORAGE_CONNECTION_STRING for Azurite.")


def main(credential: Callable[[], TokenCredential]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, help="serve at http://127.0.0.1:PORT/mcp, with no authentication")
    port = parser.parse_args().port
    server = create_server(open_storage(credential))
    if port is None:
        server.run("stdio")
    else:
        server.run("streamable-http", host="127.0.0.1", port=port)


if __name__ == "__main__":
    main(DefaultAzureCredential)
