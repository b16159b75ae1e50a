"""TLS, mutual TLS and SASL to Kafka; TLS and a bearer token to Triton."""

import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import grpc
import pytest
import trustme
from aiohttp import web

from support.background import entered, eventually
from support.gateway import PASSWORD, TOKEN, USER, gateway
from support.servers import has_login, serving
from support.triton import Triton
from wenliu import Client, Wenliu
from wenliu.engines.triton import TritonEngine
from wenliu.local.processes import LOOPBACK, free_port
from wenliu.schemas.errors import Unavailable
from wenliu.settings import KafkaSettings, TritonSettings


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pem"), trustme.CA()
    issued = authority.issue_cert(LOOPBACK, "localhost")
    blobs = {
        "authority": authority.cert_pem,
        "stranger": trustme.CA().cert_pem,
        "certificate": issued.cert_chain_pems[0],
        "misnamed": authority.issue_cert("broker.example").private_key_and_cert_chain_pem,
        "key": issued.private_key_pem,
    }
    for name, blob in blobs.items():
        blob.write_to_path(folder / name)
    return SimpleNamespace(**{name: folder / name for name in blobs})


@pytest.fixture
def guard(embedded, pem):
    """Puts a gateway where the broker advertises itself, and returns the gateway."""
    embedded.create_topic("wenliu.text")
    with ExitStack() as cleanup:

        def guard(*, tls=True, mutual=False, mechanism=None, misnamed=False):
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem.authority)
            context.load_cert_chain(*[pem.misnamed] if misnamed else [pem.certificate, pem.key])
            context.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
            port, target = free_port(), embedded.cluster.private_port
            opened = gateway(port, target, context if tls else None, mechanism)
            levels = cleanup.enter_context(entered(opened))
            embedded.cluster.advertise(port)
            return SimpleNamespace(address=f"{LOOPBACK}:{port}", isolation_levels=levels)

        yield guard


async def send_one(gate, **settings):
    async with Client(KafkaSettings(brokers=gate.address, **settings)) as client:
        return await client.send("好")


async def test_a_broker_must_have_a_trusted_certificate(guard, pem):
    gate = guard()
    assert await send_one(gate, kafka_ca_file=pem.authority) == 1
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await send_one(gate, kafka_ca_file=pem.stranger)


async def test_the_host_name_may_go_unchecked_but_never_the_authority(guard, pem):
    gate, lenient = guard(misnamed=True), {"kafka_check_hostname": False}
    assert await send_one(gate, kafka_ca_file=pem.authority, **lenient) == 1
    with pytest.raises(Unavailable, match="mismatch"):
        await send_one(gate, kafka_ca_file=pem.authority)
    with pytest.raises(Unavailable, match="certificate verify failed"):
        await send_one(gate, kafka_ca_file=pem.stranger, **lenient)
    with pytest.raises(ValueError, match="needs --kafka-ca-file"):
        await send_one(gate, kafka_tls=True, **lenient)


async def test_oauth_trades_client_credentials_for_a_token(guard, pem):
    forms = []

    async def grant(request):
        forms.append(dict(await request.post()))
        if not has_login(request, f"{USER}:s%2Fcret"):
            raise web.HTTPUnauthorized
        return web.json_response({"access_token": TOKEN, "expires_in": 3600})

    gate = guard(mechanism="OAUTHBEARER")
    async with serving(web.post("/token", grant)) as url:
        login = {
            "kafka_ca_file": pem.authority,
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_username": USER,
            "sasl_oauth_token_url": f"{url}/token",
            "sasl_oauth_scope": "kafka",
            "sasl_oauth_extension": ["logicalCluster=lkc-1"],
        }
        assert await send_one(gate, sasl_password="s/cret", **login) == 1
        with pytest.raises(Unavailable, match=r"gives no token.*401"):
            await send_one(gate, sasl_password="wrong", **login)
    assert forms[0] == {"grant_type": "client_credentials", "scope": "kafka"}


async def test_mutual_tls_presents_the_client_certificate(guard, pem):
    gate, trust = guard(mutual=True), {"kafka_ca_file": pem.authority}
    assert await send_one(gate, kafka_cert_file=pem.certificate, kafka_key_file=pem.key, **trust)
    with pytest.raises(Unavailable, match="client certificate"):
        await send_one(gate, **trust)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_sasl_logs_in_and_names_a_refused_password(guard, pem, mechanism):
    gate = guard(mechanism=mechanism)
    login = {"kafka_ca_file": pem.authority, "sasl_mechanism": mechanism, "sasl_username": USER}
    assert await send_one(gate, sasl_password=PASSWORD, **login) == 1
    with pytest.raises(Unavailable, match="Invalid username or password"):
        await send_one(gate, sasl_password="wrong", **login)


async def test_a_password_goes_unencrypted_only_when_asked(guard):
    gate = guard(tls=False, mechanism="PLAIN")
    login = {"sasl_mechanism": "PLAIN", "sasl_username": USER, "sasl_password": PASSWORD}
    assert await send_one(gate, kafka_tls=False, **login) == 1
    with pytest.raises(Unavailable):
        await send_one(gate, **login)


def test_a_worker_reports_a_stale_password_and_picks_up_each_new_one(
    embedded, deploy, guard, pem, tmp_path, monkeypatch
):
    deployment = deploy(embedded)
    deployment.send(10)
    gate, secret = guard(mechanism="SCRAM-SHA-512"), tmp_path / "password"
    secret.write_text("stale secret\n")
    worker = deployment.start_worker(
        brokers=gate.address,
        kafka_ca_file=pem.authority,
        sasl_mechanism="SCRAM-SHA-512",
        sasl_username=USER,
        sasl_password_file=secret,
        log_level="debug",
    )
    eventually(lambda: worker.logged("Invalid username or password"))
    secret.write_text(f"{PASSWORD}\n")
    eventually(lambda: worker.ready().metric("wenliu_messages_total") == 10)

    monkeypatch.setattr("support.gateway.PASSWORD", "rotated secret")
    secret.write_text("rotated secret")
    with embedded.down():
        eventually(lambda: not worker.is_ready())
    eventually(lambda: worker.is_ready() and worker.logged("Joined")[1:])
    assert "rotated secret" not in worker.log()
    assert "stale secret" not in worker.log()
    assert PASSWORD not in worker.log()
    # Neither local broker hides aborted transactions, so only the asking can be checked.
    assert set(gate.isolation_levels) == {1}


def test_triton_is_reached_over_tls_by_its_name(rules_repository, pem):
    files = f"--grpc-server-cert={pem.certificate}", f"--grpc-server-key={pem.key}"
    with Triton(rules_repository, "--grpc-use-ssl=true", *files) as triton:
        name = f"localhost:{triton.port}"
        with Wenliu(triton=TritonSettings(triton=name, triton_ca_file=pem.authority)) as wenliu:
            assert wenliu.analyze("很差")[0]["sentiment"]["label"] == "negative"
        with pytest.raises(Unavailable, match=r"(?i)certificate|handshake"):
            Wenliu(triton=TritonSettings(triton=triton.address, triton_ca_file=pem.stranger))


async def test_the_bearer_token_reaches_a_gateway_over_tls(pem):
    received = []

    async def refuse(_, context):
        received.append(dict(context.invocation_metadata())["authorization"])
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "expired token")

    handlers = {"ServerReady": grpc.unary_unary_rpc_method_handler(refuse)}
    service = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", handlers)
    server = grpc.aio.server(handlers=[service])
    identity = grpc.ssl_server_credentials([(pem.key.read_bytes(), pem.certificate.read_bytes())])
    port = server.add_secure_port(f"{LOOPBACK}:0", identity)
    await server.start()
    # As a worker connects: to a replica's address, checking the certificate against the name.
    settings = TritonSettings(
        triton=f"localhost:{port}", triton_ca_file=pem.authority, triton_token="t0ken"
    )
    engine = TritonEngine(settings, f"{LOOPBACK}:{port}")
    with pytest.raises(Unavailable, match="UNAUTHENTICATED: expired token"):
        await engine.models()
    await engine.close()
    await server.stop(0)
    assert received == ["Bearer t0ken"]
