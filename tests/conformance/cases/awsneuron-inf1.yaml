# AWS Neuron devices with four cores each.
shapes:
  inf1-6xl: &inf1-6xl
    labels: {node.kubernetes.io/instance-type: inf1.6xlarge}
    capacity: {aws.amazon.com/neuron: 4, aws.amazon.com/neuroncore: 16}

cases:
  awsneuron-inf1-whole-device:
    about: A whole device holds all four of its cores.
    nodes: {a: *inf1-6xl}
    steps:
      - {pod: pair, containers: [{aws.amazon.com/neuron: 2}]}
      - pod: device
        containers: [{aws.amazon.com/neuron: 1}]
        expect: {node: a, annotations: {AWS_NEURON_IDS: "3", hami.io/aws-neuron-devices-allocated: "awsneuron-inf1-whole-device-a-AWSNeuron-3,AWSNeuron,0,15:;"}}
        differs: HAMi books only two of the four cores.
      - pod: core
        containers: [{aws.amazon.com/neuroncore: 1}]
        expect: {node: a, annotations: {AWS_NEURON_IDS: "8"}}
        differs: HAMi puts it on the device just given away, with no core at all.

  awsneuron-inf1-cores:
    about: All four cores of a device can be had, and four cores are one device.
    nodes: {a: *inf1-6xl}
    steps:
      - {pod: first, containers: [{aws.amazon.com/neuroncore: 1}]}
      - {pod: second, containers: [{aws.amazon.com/neuroncore: 1}]}
      - pod: upper-pair
        containers: [{aws.amazon.com/neuroncore: 2}]
        expect: {node: a, annotations: {AWS_NEURON_IDS: "14,15", hami.io/aws-neuron-devices-allocated: "awsneuron-inf1-cores-a-AWSNeuron-3,AWSNeuron,0,12:;"}}
        differs: HAMi binds the pod with an empty mask and no id list.
      - pod: four
        containers: [{aws.amazon.com/neuroncore: 4}]
        expect: {node: a, annotations: {AWS_NEURON_IDS: "8,9,10,11"}}
        differs: HAMi takes two whole devices and hands over two cores of each.
