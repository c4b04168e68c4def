# An invented machine with round figures, in the form that Kerncraft reads.
kerncraft version: 0.8.18
model name: Invented
clock: 2.0 GHz
sockets: 2
cores per socket: 4
threads per core: 1
NUMA domains per socket: 2
isa: x86
in-core model: !!omap
  - OSACA: SKX
  - LLVM-MCA: -mcpu=skylake
FLOPs per cycle:
  DP: {total: 16, FMA: 8, ADD: 8, MUL: 8}
  SP: {total: INFORMATION_REQUIRED}
memory hierarchy:
- level: L1
  cache per group: {sets: 64, ways: 8, cl_size: 64 B, write_allocate: true}
  cores per group: 1.0
  transfers overlap: true
- level: L2
  cache per group: {sets: 1024, ways: 16, cl_size: 64, victims_to: L3}
  cores per group: 1
  upstream throughput: [64 B/cy, half-duplex]
- level: L3
  cache per group: {sets: 8192, ways: 16, cl_size: 64, write_allocate: false}
  cores per group: 2
  upstream throughput: [16 B/cy, full-duplex]
- level: MEM
  upstream throughput: [full socket memory bandwidth, half-duplex]
  penalty cycles per cacheline load: 1.5
benchmarks:
  measurements:
    L1:
      1:
        cores: [1]
        results: {load: [128 GB/s], update: [128 GB/s]}
    MEM:
      1:
        cores: [1, 2, 4]
        results:
          load: [10 GB/s, 18 GB/s, 36 GB/s]
          copy: [8 GB/s, 10
            GB/s, 20 GB/s]
