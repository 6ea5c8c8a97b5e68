# The configuration of cassmaskd, which reads it again whenever it changes.
# Check an edit with `cassmaskd --check`, and the whole set-up with `cassmaskctl doctor`.
# Every key is in /usr/share/doc/cassmask/docs/configuration.md.

clusters:
#  staging:
#    hosts: [127.0.0.1]
#    username: masker
#    password_file: masker.password   # relative to this file, and readable by the group cassmask
#    maskable: true                   # only for a cluster whose data may be overwritten
#    cluster_name: Staging            # as `nodetool describecluster` prints it
#    jmx: {}                          # port 7199 of each node
#    # A stock node's JMX listens on loopback alone. From another machine, write instead:
#    # jmx: {tunnel: [ssh, -W, "localhost:{port}", "{address}"]}

jobs:
#  nightly:                           # with no `source`, a job truncates and refills its own tables
#    cluster: staging
#    keyspace: shop
#    ruleset: shop.yaml               # `cassmaskctl discover shop` prints a first one
#    schedule: "30 2 * * *"
#    timezone: Europe/Berlin
