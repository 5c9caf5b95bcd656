"""A real SMTP server on loopback, which prints each mail that it takes as a line of JSON.

usage: smtp.py starttls|tls|plain PORT PEM PASSWORD

PEM holds its key and its certificate. With TLS it demands a login. It has no mailbox `gone`,
and defers mail for `busy` twice.
"""

import json
import ssl
import sys
import threading
from email import message_from_bytes, policy
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


class Printer:
    deferrals = 2

    async def handle_RCPT(
        self, _server: Any, _session: Any, envelope: Any, address: str, _options: Any
    ) -> str:
        if address.startswith("gone@"):
            return f"550 no mailbox {address}"
        if address.startswith("busy@") and self.deferrals > 0:
            self.deferrals -= 1
            return "451 try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: Any, _session: Any, envelope: Any) -> str:
        mail: Any = message_from_bytes(envelope.content, policy=policy.default)
        headers = {name: str(value) for name, value in mail.items()}
        taken = {"to": envelope.rcpt_tos, "headers": headers, "text": mail.get_content()}
        print(json.dumps(taken), flush=True)
        return "250 OK"


def main(mode: str, port: str, pem: str, password: str) -> None:
    def check(*arguments: Any) -> Any:
        return AuthResult(success=arguments[-1].password == password.encode(), handled=False)

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(pem)
    login = {"authenticator": check, "auth_required": True}
    modes: dict[str, dict[str, Any]] = {
        "starttls": {"tls_context": context, "require_starttls": True, **login},
        "tls": {"ssl_context": context, "auth_require_tls": False, **login},
        "plain": {},
    }
    Controller(Printer(), "127.0.0.1", int(port), server_hostname="mail", **modes[mode]).start()
    print("listening", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
