import socket

from wenliu.local.processes import LOOPBACK, free_port


def test_a_free_port_is_not_handed_out_again_before_its_server_starts():
    ports = [free_port() for _ in range(400)]
    assert len(set(ports)) == len(ports)
    with socket.create_server((LOOPBACK, ports[0])) as server:
        assert server.getsockname()[1] == ports[0]
