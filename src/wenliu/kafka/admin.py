"""Create topics."""

from collections.abc import Mapping, Sequence

from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from wenliu.kafka import connection
from wenliu.schemas.errors import Unavailable, WenliuError
from wenliu.settings import KafkaSettings


async def create_topics(
    settings: KafkaSettings,
    topics: Sequence[str],
    partitions: int,
    replicas: int | None,
    configs: Mapping[str, str],
) -> set[str]:
    """Returns those that were missing. The default is 3 replicas, or each broker if fewer."""
    admin = await connection.start_admin(settings)
    try:
        # Asking to create a topic that exists needs a right that its readers often lack.
        present, cluster = await admin.list_topics(), await admin.describe_cluster()
        brokers = [broker["node_id"] for broker in cluster["brokers"]]
        replicas = replicas or min(3, len(brokers))
        new = [NewTopic(t, partitions, replicas, None, configs) for t in topics if t not in present]
        if new and cluster["controller_id"] not in brokers:
            raise Unavailable("Kafka cannot create topics: it has no controller.")
        outcomes = (await admin.create_topics(new)).topic_errors if new else []
    except connection.CONNECTION_ERRORS as error:
        raise Unavailable(f"Kafka cannot create topics: {connection.describe(error)}") from None
    finally:
        await admin.close()
    for topic, code, why in outcomes:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise WenliuError(f"Kafka refuses to create {topic}: {why or for_code(code).__name__}")
    return {topic for topic, code, _ in outcomes if not code}
