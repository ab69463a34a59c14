# Huawei Ascend NPUs with settings other than the chart's.
config:
  vnpus:
    hamiVnpuCore: true
    configs:
      - chipName: 310P3
        commonWord: Ascend310P
        resourceName: huawei.com/Ascend310P
        resourceMemoryName: huawei.com/Ascend310P-memory
        resourceCoreName: huawei.com/Ascend310P-core
        memoryAllocatable: 21527
        memoryCapacity: 24576
        runtimeClassName: ascend
        overwriteEnv: true
        templates: [{name: vir04, memory: 12288}, {name: vir01, memory: 3072}, {name: vir02, memory: 6144}]
      - chipName: 910B3
        commonWord: Ascend910B3
        resourceName: huawei.com/Ascend910B3
        resourceMemoryName: huawei.com/Ascend910B3-memory
        memoryAllocatable: 65536
        memoryCapacity: 65536
        memoryFactor: 1024
        templates: [{name: vir05_1c_16g, memory: 16384}, {name: vir10_3c_32g, memory: 32768}]
      - chipName: Ascend910
        commonWord: Ascend910C
        resourceName: huawei.com/Ascend910C
        resourceMemoryName: huawei.com/Ascend910C-memory
        memoryAllocatable: 65536
        memoryCapacity: 65536
        superPod: false

shapes:
  p3: &p3 [{id: NPU-0, count: 7, devmem: 21527, devcore: 8, type: Ascend310P, health: true}]
  c: &c {count: 4, devmem: 65536, devcore: 20, type: Ascend910C, health: true}
  one-310p: &one-310p {capacity: {huawei.com/Ascend310P: 7}, annotations: {hami.io/node-register-Ascend310P: *p3}}
  small: &small {huawei.com/Ascend310P: 1, huawei.com/Ascend310P-memory: 2500}
  soft: &soft {huawei.com/vnpu-mode: hami-core}

cases:
  ascend-soft-by-default:
    about: hamiVnpuCore holds for nodes without the annotation, and the annotation overrides it.
    nodes:
      a: *one-310p
      b: {<<: *one-310p, annotations: {hami-vnpu-core: "false", hami.io/node-register-Ascend310P: *p3}}
    steps:
      - {pod: opted-out, nodes: [b], annotations: *soft, containers: [*small]}
      - {pod: default, annotations: *soft, containers: [*small]}
      - {pod: unsorted-templates, nodes: [b], containers: [*small]}

  ascend-runtime-and-env:
    about: The runtime class is set unless the pod has one, and containers without an NPU are kept from seeing any.
    nodes: {a: *one-310p}
    steps:
      - {pod: beside, init: [{}], containers: [*small, {}]}
      - {pod: own-class, spec: {runtimeClassName: mine}, containers: [*small]}
      - {pod: no-devices, containers: [{}]}

  ascend-memory-factor:
    about: The factor turns the request and the quota into MiB before anything is rounded.
    nodes:
      a:
        capacity: {huawei.com/Ascend910B3: 4}
        annotations: {hami.io/node-register-Ascend910B3: [{id: NPU-0, count: 4, devmem: 65536, devcore: 20, type: Ascend910B3, health: true}]}
    steps:
      - {pod: soft, webhook: false, annotations: *soft, containers: [{huawei.com/Ascend910B3: 1, huawei.com/Ascend910B3-memory: 10}]}
      - {quota: q, spec: {hard: {limits.huawei.com/Ascend910B3-memory: 26}}}
      - {pod: over-quota, annotations: *soft, containers: [{huawei.com/Ascend910B3: 1, huawei.com/Ascend910B3-memory: 17}]}
      - pod: template
        containers: [{huawei.com/Ascend910B3: 1, huawei.com/Ascend910B3-memory: 10}]
        expect:
          mutated: {schedulerName: hami-scheduler, app0.limits.huawei.com/Ascend910B3-memory: "16"}
          annotations: {hami.io/Ascend910B3-devices-allocated: "NPU-0,Ascend910B3,16384,0:;"}
        differs: 10 units are 10240 MiB and round to 16 units, not to 16384 units.

  ascend-910c-single:
    about: Without superPod one 910C card can be had alone, while two still come as a module.
    nodes:
      a:
        capacity: {huawei.com/Ascend910C: 16}
        annotations:
          hami.io/node-register-Ascend910C: [{<<: *c, id: NPU-0}, {<<: *c, id: NPU-1, index: 1}, {<<: *c, id: NPU-2, index: 2}, {<<: *c, id: NPU-3, index: 3}]
    steps:
      - pod: one
        containers: [{huawei.com/Ascend910C: 1}]
        expect:
          mutated: {schedulerName: hami-scheduler, app0.limits.huawei.com/Ascend910C-memory: "65536"}
          annotations: {hami.io/Ascend910C-devices-allocated: "NPU-3,Ascend910C,65536,0:;"}
        differs: The 310P's overwriteEnv must not blank ASCEND_VISIBLE_DEVICES in a container that has another NPU.
      - {pod: two, webhook: false, containers: [{huawei.com/Ascend910C: 2}]}
