"""The serving certificate, which may be replaced while the port stays open."""

import asyncio
import logging
import ssl
from pathlib import Path

from hami_extender.model.errors import InputError

log = logging.getLogger(__name__)

POLL = 1.0


class Certificate:
    def __init__(self, cert_file: Path, key_file: Path) -> None:
        self._files = cert_file, key_file
        self._tried = self._contents()
        try:
            self.context = self._new_context()
        except OSError as error:
            raise InputError(
                f"cannot use {cert_file} and {key_file} as a certificate and key: {error}"
            ) from None

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            self.reload()

    def reload(self) -> None:
        """Each state of the files is tried once, so a bad one is logged once."""
        if (contents := self._contents()) == self._tried:
            return
        self._tried = contents
        try:
            self._new_context()  # A mismatched pair in the live context would break every handshake.
            self._load_into(self.context)
        except OSError as error:
            log.warning("keeping the old certificate", extra={"error": str(error)})
        else:
            log.info("certificate reloaded")

    def _contents(self) -> list[bytes] | None:
        try:
            return [file.read_bytes() for file in self._files]
        except OSError:
            return None

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._load_into(context)
        return context

    def _load_into(self, context: ssl.SSLContext) -> None:
        context.load_cert_chain(*self._files, password="")  # Or OpenSSL would wait for one on the terminal.
