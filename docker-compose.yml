# Written by `sidestream deploy` for Compose and Swarm. See docs/machines.md.
version: "3.8"

x-process: &process
  image: ${SIDESTREAM_IMAGE:-sidestream}
  user: ${SIDESTREAM_USER:-65532:65532}
  init: true
  cap_drop: [ALL]
  secrets: [pipeline, cluster]

services:
  "clone":
    <<: *process
    command: [stage, "clone", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --state, /state/private]
    healthcheck:
      test: [CMD, /usr/bin/sidestream, stage, "clone", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster,
             --host, clone=127.0.0.1, --check]
      interval: 15s
      retries: 4
    restart: on-failure
    deploy:
      restart_policy: {condition: on-failure}
    volumes:
      - clone-state:/state
  "victim":
    <<: *process
    command: [stage, "victim", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --state, /state/private]
    healthcheck:
      test: [CMD, /usr/bin/sidestream, stage, "victim", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster,
             --host, victim=127.0.0.1, --check]
      interval: 15s
      retries: 4
    restart: on-failure
    deploy:
      restart_policy: {condition: on-failure}
    volumes:
      - victim-state:/state
  "pool":
    <<: *process
    command: [stage, "pool", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --state, /state/private]
    healthcheck:
      test: [CMD, /usr/bin/sidestream, stage, "pool", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster,
             --host, pool=127.0.0.1, --check]
      interval: 15s
      retries: 4
    restart: on-failure
    deploy:
      restart_policy: {condition: on-failure}
    volumes:
      - pool-state:/state
  "profile":
    <<: *process
    command: [stage, "profile", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --state, /state/private]
    healthcheck:
      test: [CMD, /usr/bin/sidestream, stage, "profile", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster,
             --host, profile=127.0.0.1, --check]
      interval: 15s
      retries: 4
    restart: on-failure
    deploy:
      restart_policy: {condition: on-failure}
    volumes:
      - profile-state:/state
  "attack":
    <<: *process
    command: [stage, "attack", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --state, /state/private]
    healthcheck:
      test: [CMD, /usr/bin/sidestream, stage, "attack", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster,
             --host, attack=127.0.0.1, --check]
      interval: 15s
      retries: 4
    restart: on-failure
    deploy:
      restart_policy: {condition: on-failure}
    volumes:
      - attack-state:/state
  "rank":
    <<: *process
    command: [stage, "rank", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --state, /state/private]
    healthcheck:
      test: [CMD, /usr/bin/sidestream, stage, "rank", --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster,
             --host, rank=127.0.0.1, --check]
      interval: 15s
      retries: 4
    restart: on-failure
    deploy:
      restart_policy: {condition: on-failure}
    volumes:
      - rank-state:/state
  collector:
    <<: *process
    command: [collect, --pipeline, /run/secrets/pipeline, --keys, /run/secrets/cluster, --out, /results]
    deploy:
      restart_policy: {condition: none}
      placement: {constraints: [node.role == manager]}
    volumes:
      - {type: bind, source: "./runs/pipeline", target: "/results"}

volumes:
  clone-state:
  victim-state:
  pool-state:
  profile-state:
  attack-state:
  rank-state:

secrets:
  cluster:
    file: ./sidestream-secrets/cluster.key
  pipeline:
    file: "./sidestream-secrets/pipeline.yaml"
