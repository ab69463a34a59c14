# Hygon DCU with settings other than the chart's.
config: {hygon: {memoryFactor: 1024, resourceMemoryName: hygon.com/dcumem-gib}}
flags: [--dcu-name=example.com/ignored]

cases:
  hygon-memory-factor:
    about: The factor scales both the request and the quota, and names come from the file rather than the flags.
    nodes:
      a:
        capacity: {hygon.com/dcunum: 4}
        annotations: {hami.io/node-dcu-register: "DCU-0,4,32752,100,DCU-Z100L,0,true:"}
    quotas: {q: {hard: {limits.hygon.com/dcumem-gib: 32}}}
    steps:
      - {pod: first, containers: [{hygon.com/dcunum: 1, hygon.com/dcumem-gib: 20, hygon.com/dcucores: 20}]}
      - {pod: over-quota, containers: [{hygon.com/dcunum: 1, hygon.com/dcumem-gib: 13, hygon.com/dcucores: 20}]}
      - {pod: over-card, containers: [{hygon.com/dcunum: 1, hygon.com/dcumem-gib: 12, hygon.com/dcucores: 20}]}
      - {pod: fits, containers: [{hygon.com/dcunum: 1, hygon.com/dcumem-gib: 11, hygon.com/dcucores: 20}]}
      - pod: overflows
        containers: [{hygon.com/dcunum: 1, hygon.com/dcumem-gib: 2097152, hygon.com/dcucores: 20}]
        expect: {refused: ""}
        differs: The pod must not be bound as if it asked for no device.
