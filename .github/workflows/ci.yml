# Each job is one of the commands in ci/, which install what they need.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 0"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  run:
    name: ci/${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        # The long commands run only on the schedule, or by hand.
        command: >-
          ${{ fromJSON((github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
          && '["quickstart", "test", "cross", "verbs", "soak"]'
          || '["quickstart", "test", "cross"]') }}
    container:
      image: debian:12
      # SYS_ADMIN, NET_ADMIN  mpirun runs under `unshare --net`, with loopback brought up
      # SYS_PTRACE            LeakSanitizer stops threads with ptrace
      # seccomp, apparmor     the sanitizers need `setarch -R`, and placement needs mbind
      # init                  reaps the processes that tests orphan
      options: >-
        --init --shm-size=2g --ulimit memlock=-1
        --cap-add=SYS_ADMIN --cap-add=NET_ADMIN --cap-add=SYS_PTRACE
        --security-opt seccomp=unconfined --security-opt apparmor=unconfined
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Without a namespace the MPI tests would be skipped, and the job would still pass.
      - name: Check the container
        run: unshare --net true && setarch --addr-no-randomize true
      - run: ci/${{ matrix.command }}
