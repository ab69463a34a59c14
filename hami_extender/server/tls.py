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
        try:
            self._loaded = self._contents()
            self.context = self._new_context()
        except OSError as error:
            raise InputError(
                f"cannot use {cert_file} and {key_file} as a certificate and key: {error}"
            ) from None

    async def keep_current(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            try:
                if (contents := self._contents()) != self._loaded:
                    self._loaded = contents
                    self._new_context()  # A mismatched pair in the live context would break every handshake.
                    self.context.load_cert_chain(*self._files)
                    log.info("certificate reloaded")
            except OSError as error:
                log.warning("keeping the old certificate", extra={"error": str(error)})

    def _contents(self) -> list[bytes]:
        return [file.read_bytes() for file in self._files]

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self._files)
        return context
