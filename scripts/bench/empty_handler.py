"""The floor: the same HTTP server and TLS, with a `/filter` that reads its body and does nothing."""

import argparse
import ssl

import uvloop
from aiohttp import web


async def answer(request: web.Request) -> web.Response:
    await request.read()
    return web.Response(body=b"{}", content_type="application/json")


def main() -> None:
    parser = argparse.ArgumentParser()
    for flag in ("--http_bind", "--cert_file", "--key_file"):
        parser.add_argument(flag, required=True)
    flags, _ = parser.parse_known_args()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(flags.cert_file, flags.key_file)
    app = web.Application()
    app.add_routes([web.post("/filter", answer), web.get("/readyz", answer)])
    host, _, port = flags.http_bind.rpartition(":")
    web.run_app(
        app, host=host, port=int(port), ssl_context=tls, access_log=None, loop=uvloop.new_event_loop()
    )


if __name__ == "__main__":
    main()
