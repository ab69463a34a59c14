# Kunlunxin whole XPUs and vXPU slices.
shapes:
  eight: &eight {capacity: {kunlunxin.com/xpu: 8}}
  p800: &p800 {count: 4, devmem: 98304, devcore: 100, type: XPU, health: true}
  one-shared: &one-shared
    capacity: {kunlunxin.com/vxpu: 4}
    annotations: {hami.io/node-register-xpu: [{<<: *p800, id: XPU-0, index: 0}]}
  eight-shared: &eight-shared
    capacity: {kunlunxin.com/vxpu: 32}
    annotations:
      hami.io/node-register-xpu:
        - {<<: *p800, id: XPU-0, index: 0}
        - {<<: *p800, id: XPU-1, index: 1}
        - {<<: *p800, id: XPU-2, index: 2}
        - {<<: *p800, id: XPU-3, index: 3}
        - {<<: *p800, id: XPU-4, index: 4, numa: 1}
        - {<<: *p800, id: XPU-5, index: 5, numa: 1}
        - {<<: *p800, id: XPU-6, index: 6, numa: 1}
        - {<<: *p800, id: XPU-7, index: 7, numa: 1}
  quarter: &quarter {kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 24576}
  half: &half {kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 49152}

cases:
  kunlun-xpu-wings:
    about: Cards come from the tightest wing that has enough, lowest index first.
    nodes: {a: *eight}
    steps:
      - {pod: one, containers: [{kunlunxin.com/xpu: 1}]}
      - {pod: two, containers: [{kunlunxin.com/xpu: 2}]}
      - {pod: four, containers: [{kunlunxin.com/xpu: 4}]}
      - {pod: last, containers: [{kunlunxin.com/xpu: 1}]}
      - pod: full
        containers: [{kunlunxin.com/xpu: 1}]
        expect: {failed: {a: 8/8 ExclusiveDeviceAllocateConflict}}
        differs: Every card is taken, which HAMi reports as one NUMA mismatch.

  kunlun-xpu-counts:
    about: Only 1, 2, 4 or 8 cards can be had.
    nodes: {a: *eight, b: {capacity: {kunlunxin.com/xpu: 4}}}
    steps:
      - {pod: eight, containers: [{kunlunxin.com/xpu: 8}]}
      - {pod: four, containers: [{kunlunxin.com/xpu: 4}]}
      - {finish: eight}
      - {pod: sixteen, containers: [{kunlunxin.com/xpu: 16}]}
      - pod: three
        nodes: [a]
        containers: [{kunlunxin.com/xpu: 3}]
        expect: {failed: {a: 8/8 NumaNotFit}}
        differs: All eight cards are idle and none can be used, but HAMi counts one.

  kunlun-xpu-stay-in-wing:
    about: A card's wing follows from its index, whatever is in use and whatever the card policy.
    nodes: {a: *eight, b: *eight}
    steps:
      - {pod: one, nodes: [a], containers: [{kunlunxin.com/xpu: 1}]}
      - {pod: left-pair, nodes: [a], containers: [{kunlunxin.com/xpu: 2}]}
      - {pod: right-pair, nodes: [a], containers: [{kunlunxin.com/xpu: 2}]}
      - {pod: preload, nodes: [b], containers: [{kunlunxin.com/xpu: 1}]}
      - pod: last-pair
        nodes: [a]
        containers: [{kunlunxin.com/xpu: 2}]
        expect: {node: a, annotations: {BAIDU_COM_DEVICE_IDX: "6,7"}}
        differs: HAMi gives 3 and 6, which are not linked.
      - pod: binpack
        nodes: [b]
        annotations: {hami.io/gpu-scheduler-policy: binpack}
        containers: [{kunlunxin.com/xpu: 4}]
        expect: {node: b, annotations: {BAIDU_COM_DEVICE_IDX: "4,5,6,7"}}
        differs: HAMi gives 1 to 4, across the wings.

  kunlun-xpu-choice:
    about: One card prefers a wing with 1, 3, 2, then 4 eligible; across wings only linked sets will do.
    nodes: {a: *eight, b: *eight-shared, c: *eight-shared, d: *eight-shared, e: *eight-shared}
    steps:
      - pod: three-before-two
        nodes: [a]
        annotations: {baidu.com/nouse-gpuuuid: "kunlun-xpu-choice-a-kunlun-0,kunlun-xpu-choice-a-kunlun-1", hami.io/no-use-xpu-uuid: kunlun-xpu-choice-a-kunlun-4}
        containers: [{kunlunxin.com/xpu: 1}]
      - {pod: one-before-three, nodes: [b], annotations: {hami.io/use-xpu-uuid: "XPU-0,XPU-1,XPU-2,XPU-6"}, containers: [{kunlunxin.com/vxpu: 1}]}
      - {pod: unlinked-pair, nodes: [c], annotations: {baidu.com/use-gpuuuid: "XPU-0,XPU-5"}, containers: [{kunlunxin.com/vxpu: 2}]}
      - {pod: linked-pair, nodes: [c], annotations: {baidu.com/use-gpuuuid: "XPU-1,XPU-5"}, containers: [{kunlunxin.com/vxpu: 2}]}
      - {pod: first-square, nodes: [d], annotations: {hami.io/no-use-xpu-uuid: "XPU-0,XPU-4"}, containers: [{kunlunxin.com/vxpu: 4}]}
      - {pod: only-square, nodes: [e], annotations: {hami.io/no-use-xpu-uuid: "XPU-1,XPU-6"}, containers: [{kunlunxin.com/vxpu: 4}]}

  kunlun-xpu-node-score:
    about: The wing score outweighs binpacking, so a single card goes where a wing is already broken.
    nodes: {a: *eight, b: *eight, c: *eight}
    steps:
      - {pod: preload-a, nodes: [a], containers: [{kunlunxin.com/xpu: 4}]}
      - {pod: preload-b, nodes: [b], containers: [{kunlunxin.com/xpu: 1}]}
      - {pod: one, containers: [{kunlunxin.com/xpu: 1}]}
      - {pod: two, containers: [{kunlunxin.com/xpu: 2}]}

  kunlun-xpu-containers:
    about: Each container gets a row; the index annotation holds the last container's cards.
    nodes: {a: *eight}
    steps:
      - {pod: mixed, init: [{}, {kunlunxin.com/xpu: 1}], containers: [{kunlunxin.com/xpu: 2}, {kunlunxin.com/xpu: 2}, {}]}
      - {pod: rest, containers: [{}, {kunlunxin.com/xpu: 4}]}

  kunlun-vxpu-sizes:
    about: Memory is rounded up to a quarter, a half or a whole card, and like sizes share a card.
    nodes: {a: *eight-shared}
    steps:
      - {pod: small, containers: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 1000}]}
      - {pod: medium, containers: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 24577}]}
      - {pod: unmutated, webhook: false, containers: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 20000}]}
      - {pod: large, containers: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 49153}]}
      - {pod: whole, containers: [{kunlunxin.com/vxpu: 1}]}
      - pod: too-big
        containers: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 200000}]
        expect: {refused: ""}
        differs: HAMi cuts the request to 98304 without a word.

  kunlun-vxpu-one-card:
    about: A card holds slices of one size up to its memory; its slot count is not checked.
    nodes:
      a: {capacity: {kunlunxin.com/vxpu: 4}, annotations: {hami.io/node-register-xpu: [{<<: *p800, id: XPU-0, index: 0, count: 1}]}}
    steps:
      - {pod: first, containers: [*half]}
      - {pod: mutex, annotations: {hami.io/gpu-scheduler-policy: mutex}, containers: [*half]}
      - {pod: second, containers: [*half]}
      - pod: third
        containers: [*half]
        expect: {failed: {a: 1/1 CardInsufficientMemory}}
        differs: The card is full, which HAMi reports as a NUMA mismatch.
      - {finish: second}
      - pod: other-size
        containers: [*quarter]
        expect: {failed: {a: 1/1 CardNotFoundCustomFilterRule}}
        differs: The card is cut into halves, which HAMi reports as a NUMA mismatch.

  kunlun-vxpu-several:
    about: Several slices lie on different cards of one wing, fullest first; unhealthy cards are skipped.
    nodes:
      a: *eight-shared
      b:
        capacity: {kunlunxin.com/vxpu: 4}
        annotations: {hami.io/node-register-xpu: [{<<: *p800, id: XPU-0, index: 0, health: false}, {<<: *p800, id: XPU-1, index: 1}]}
    steps:
      - {pod: third-card, nodes: [a], annotations: {hami.io/use-xpu-uuid: XPU-2}, containers: [*quarter]}
      - {pod: pair, nodes: [a], containers: [{<<: *quarter, kunlunxin.com/vxpu: 2}]}
      - {pod: mutex, nodes: [a], annotations: {hami.io/gpu-scheduler-policy: mutex}, containers: [*quarter]}
      - {pod: halves, nodes: [a], containers: [{<<: *half, kunlunxin.com/vxpu: 4}]}
      - {pod: healthy, nodes: [b], containers: [*quarter]}
      - pod: needs-both
        nodes: [b]
        containers: [{<<: *quarter, kunlunxin.com/vxpu: 2}]
        expect: {failed: {b: "1/2 AllocatedCardsInsufficientRequest, 1/2 CardNotHealth"}}
        differs: HAMi reports an unhealthy card as a NUMA mismatch.

  kunlun-vxpu-containers:
    about: Each container gets a row and is rounded on its own; an init container alone takes the lock too.
    nodes: {a: *eight-shared, b: *one-shared}
    steps:
      - pod: mixed
        nodes: [a]
        init: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 8000}]
        containers: [*quarter, {}, {kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 40000}]
      - {pod: joins, nodes: [a], containers: [*half]}
      - pod: init-only
        nodes: [b]
        init: [*quarter]
        containers: [{}]
        expect: {node: b, locks: [hami.io/mutex.lock], annotations: {hami.io/xpu-devices-to-allocate: "XPU-0,XPU,24576,25:;;"}}
        differs: HAMi takes no lock when only an init container asks.

  kunlun-vxpu-quota:
    about: Quota is charged the rounded MiB, and 98304 when no memory is named.
    nodes: {a: *eight-shared}
    quotas: {q: {hard: {limits.kunlunxin.com/vxpu-memory: 73728}}}
    steps:
      - {pod: whole, containers: [{kunlunxin.com/vxpu: 1}]}
      - {pod: half, containers: [{kunlunxin.com/vxpu: 1, kunlunxin.com/vxpu-memory: 30000}]}
      - {pod: pair, containers: [{kunlunxin.com/vxpu: 2, kunlunxin.com/vxpu-memory: 100}]}
      - {pod: exact, containers: [*quarter]}
      - pod: bypass
        webhook: false
        containers: [*quarter]
        expect: {failed: {a: 8/8 ResourceQuotaNotFit}}
        differs: HAMi checks this quota only at admission.
