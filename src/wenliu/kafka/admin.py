"""Create topics."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from wenliu.kafka import connection
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.settings import KafkaSettings


class TopicSize(NamedTuple):
    partitions: int
    replicas: int


async def create_topics(
    settings: KafkaSettings,
    topics: Sequence[str],
    partitions: int,
    replicas: int | None,
    configs: Mapping[str, str],
) -> tuple[TopicSize, dict[str, TopicSize]]:
    """Create those that are missing. Returns the size asked for, and the sizes of the others.

    The default is 3 replicas, or each broker if there are fewer.
    """
    admin = await connection.start_admin(settings)
    try:
        brokers = (await admin.describe_cluster())["brokers"]
        size = TopicSize(partitions, replicas or min(3, len(brokers)))
        # Asking to create a topic that exists needs a right that its readers often lack.
        present = {
            each["topic"]: TopicSize(len(parts), min(len(part["replicas"]) for part in parts))
            for each in await admin.describe_topics()
            if each["topic"] in topics and (parts := each["partitions"])
        }
        if new := [NewTopic(t, *size, topic_configs=configs) for t in topics if t not in present]:
            await _create(admin, new)
        return size, present
    except connection.CONNECTION_ERRORS as error:
        raise Unavailable(f"Kafka cannot create topics: {connection.describe(error)}") from None
    finally:
        await admin.close()


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> None:
    cluster = await admin.describe_cluster()
    if cluster["controller_id"] in [broker["node_id"] for broker in cluster["brokers"]]:
        for topic, code, why in (await admin.create_topics(topics)).topic_errors:
            if code not in (0, TopicAlreadyExistsError.errno):
                cause = why or for_code(code).__name__
                raise WenliuError(f"Kafka refuses to create {topic}: {cause}")
    elif (cluster["cluster_id"] or "").startswith("mockCluster"):
        # librdkafka's mock takes no such request, and makes any topic that it is asked about.
        await admin.describe_topics([topic.name for topic in topics])
    else:
        raise Unavailable("Kafka cannot create topics: it has no controller.")
