# A platform's own topics on a managed cluster, with a schema registry and a collector.
kafka:
  topics: { text: [reviews, chats], enriched: labelled }
  sasl:
    mechanism: OAUTHBEARER
    username: wenliu
    passwordSecret: oauth-client
    oauth:
      tokenUrl: https://login.example.com/token
      scope: kafka
      extensions: { logicalCluster: lkc-1, identityPoolId: pool-1 }
schemaRegistry:
  url: https://schemas.example.com
  username: wenliu
  passwordSecret: registry-user
  caSecret: registry-ca
  clientSecret: registry-client
tracing: { endpoint: "http://collector:4318" }
worker:
  enrich: true
  outputFormat: avro
  textField: after.body
  idField: after.id
  autoscaling: { enabled: true }
createTopics: { enabled: true }
