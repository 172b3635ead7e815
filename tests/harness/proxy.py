"""A TCP proxy between two loopback ports, whose connections a test can harm."""

import contextlib
import socket
import threading
from collections.abc import Callable


class Proxy:
    """Forwards from `port` to `target`. Connections are numbered from 0 in the order in which they came."""

    def __init__(self, target: int) -> None:
        self.target = target
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = int(self._server.getsockname()[1])
        self._changed = threading.Condition()
        self._sockets: set[socket.socket] = set()
        self._accepted = 0
        self._silenced: Callable[[int], bool] = lambda _: False
        self._refusing = False
        self.bytes_to_flip = 0  # One in the middle of each large piece that the target sends.
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self, which: Callable[[int], bool] = lambda _: True) -> None:
        """Holds back all bytes of these connections, as a network that drops packets does."""
        self._silenced = which

    def refuse(self) -> None:
        """Breaks all connections, and each new one."""
        with self._changed:
            self._refusing = True
            for end in self._sockets:
                _hang_up(end)

    def heal(self) -> None:
        with self._changed:
            self._silenced, self._refusing, self.bytes_to_flip = lambda _: False, False, 0
            self._changed.notify_all()

    def close(self) -> None:
        _hang_up(self._server)
        self._server.close()
        self.heal()
        self.refuse()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._server.accept()
                threading.Thread(target=self._serve, args=(client, self._accepted), daemon=True).start()
                self._accepted += 1

    def _serve(self, client: socket.socket, number: int) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            with self._changed:
                if self._refusing:
                    return
                self._sockets |= {client, server}
            back = threading.Thread(target=self._pump, args=(server, client, number, True), daemon=True)
            back.start()
            self._pump(client, server, number, False)
            back.join()
            with self._changed:
                self._sockets -= {client, server}

    def _pump(self, source: socket.socket, sink: socket.socket, number: int, from_target: bool) -> None:
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                data = bytearray(source.recv(1 << 20))
                with self._changed:
                    self._changed.wait_for(lambda: not self._silenced(number))
                    if from_target and self.bytes_to_flip > 0 and len(data) > 50_000:
                        self.bytes_to_flip -= 1
                        data[len(data) // 2] ^= 0x55
                if not data:
                    break
                sink.sendall(data)
        _hang_up(source)
        _hang_up(sink)


def _hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
