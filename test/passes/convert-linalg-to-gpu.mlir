// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-gpu=chip=sm_90 | FileCheck %s
// RUN: not lowerdeck-opt %s --convert-linalg-to-gpu='schedule=row' 2>&1 | FileCheck %s --check-prefix=USAGE

// USAGE: unknown schedule 'row'{{.*}}rows

// Dense loops become one, and a temporary that stays in registers is gone.
// CHECK-LABEL: gpu.func @chain_elementwise
// CHECK-SAME:    lowerdeck.schedule = "elementwise{threads=256 vector=4 unroll=1}", lowerdeck.scheduled
// CHECK:         vector.load {{.*}} : memref<8192xf32>, vector<4xf32>
// CHECK-NEXT:    math.exp
// CHECK-NEXT:    arith.negf
// CHECK:         vector.store
// CHECK-LABEL: func.func @chain
// CHECK-NOT:     alloc
// CHECK:         gpu.launch_func @kernels::@chain_elementwise blocks in (%c8, %c1, %c1)
// CHECK-NEXT:    return
func.func @chain(%x: memref<64x128xf32>) {
  %t = memref.alloc() : memref<64x128xf32>
  linalg.exp ins(%x : memref<64x128xf32>) outs(%t : memref<64x128xf32>)
  linalg.negf ins(%t : memref<64x128xf32>) outs(%x : memref<64x128xf32>)
  memref.dealloc %t : memref<64x128xf32>
  return
}

// -----

// Two arguments may overlap, so all of one is read before the other is written.
// CHECK-LABEL: func.func @may_overlap
// CHECK:         %[[T:.*]] = gpu.alloc
// CHECK-NEXT:    gpu.launch_func
// CHECK-NEXT:    gpu.launch_func
// CHECK-NEXT:    gpu.dealloc %[[T]]
func.func @may_overlap(%x: memref<64xf32>, %y: memref<64xf32>) {
  %t = memref.alloc() : memref<64xf32>
  linalg.exp ins(%x : memref<64xf32>) outs(%t : memref<64xf32>)
  linalg.negf ins(%t : memref<64xf32>) outs(%y : memref<64xf32>)
  memref.dealloc %t : memref<64xf32>
  return
}

// -----

// The host looks at the buffer between the two ops.
// CHECK-LABEL: func.func @observed
// CHECK:         gpu.launch_func
// CHECK-NEXT:    memref.load
// CHECK-NEXT:    gpu.launch_func
func.func @observed(%x: memref<64xf32>, %i: index) -> f32 {
  linalg.exp ins(%x : memref<64xf32>) outs(%x : memref<64xf32>)
  %seen = memref.load %x[%i] : memref<64xf32>
  linalg.negf ins(%x : memref<64xf32>) outs(%x : memref<64xf32>)
  return %seen : f32
}

// -----

// The row is loaded once, and stays in registers.
// CHECK-LABEL: gpu.func @softmax_rows
// CHECK-SAME:    "rows{threads=128 vector=4 lanes=32 unroll=1 split=1}"
// CHECK:         vector.load
// CHECK-NOT:     load
// CHECK:         vector.store
// CHECK-NOT:   gpu.func
func.func @softmax(%x: memref<64x128xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<64x128xf32>) outs(%x : memref<64x128xf32>)
  return
}

// -----

// CHECK-LABEL: gpu.func @asks_transpose
// CHECK-SAME:    "transpose{threads=256 vector=8 read=32 write=64}"
// CHECK-NEXT:    memref.alloc() : memref<64x34xf16, #gpu.address_space<workgroup>>
// CHECK:         gpu.barrier
func.func @asks(%x: memref<64x128xf16>, %y: memref<128x64xf16>) {
  linalg.transpose ins(%x : memref<64x128xf16>) outs(%y : memref<128x64xf16>) permutation = [1, 0]
      {lowerdeck.schedule = "transpose{read=32}"}
  return
}

// -----

// Linalg that runs on the device already is left alone, in a callee too.
// CHECK-NOT:   gpu.module
// CHECK-LABEL: func.func private @helper
// CHECK-NEXT:    linalg.exp
// CHECK-LABEL: func.func @in_a_kernel
// CHECK:         gpu.launch
// CHECK-NEXT:      linalg.negf
func.func private @helper(%x: memref<4xf32>) {
  linalg.exp ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

func.func @in_a_kernel(%x: memref<4xf32>, %n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n)
             threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    linalg.negf ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
    func.call @helper(%x) : (memref<4xf32>) -> ()
    gpu.terminator
  }
  return
}

// -----

func.func @bad_schedule(%x: memref<64xf32>) {
  // expected-error @below {{elementwise: vector must be a power of two, not 3}}
  linalg.exp {lowerdeck.schedule = "elementwise{vector=3}"} ins(%x : memref<64xf32>) outs(%x : memref<64xf32>)
  return
}

// -----

func.func @other_schedule(%x: memref<64xf32>) {
  // expected-warning @below {{is unused: this op's kernel takes 'elementwise'}}
  linalg.exp {lowerdeck.schedule = "rows{lanes=2}"} ins(%x : memref<64xf32>) outs(%x : memref<64xf32>)
  return
}

// -----

func.func @not_bufferized(%x: tensor<64xf32>) -> tensor<64xf32> {
  // expected-error @below {{works on tensors: run bufferize-linalg first}}
  %y = linalg.exp ins(%x : tensor<64xf32>) outs(%x : tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

// -----

func.func private @elsewhere(f32) -> f32

func.func @external_call(%x: memref<64xf32>) {
  linalg.map ins(%x : memref<64xf32>) outs(%x : memref<64xf32>)
    (%v: f32, %unused: f32) {
      // expected-error @below {{cannot call @elsewhere from a linalg op}}
      %r = func.call @elsewhere(%v) : (f32) -> f32
      %sum = arith.addf %r, %v : f32
      linalg.yield %sum : f32
    }
  return
}

// -----

func.func @too_wide(%x: memref<4x4xf32>, %y: memref<4x4xf80>) {
  // expected-error @below {{a kernel cannot compute with f80}}
  linalg.matmul ins(%x, %x : memref<4x4xf32>, memref<4x4xf32>) outs(%y : memref<4x4xf80>)
  return
}

// -----

func.func @too_many(%x: memref<4611686018427387904x4xf32>, %value: f32) {
  // expected-error @below {{has more elements than an index can count}}
  linalg.fill ins(%value : f32) outs(%x : memref<4611686018427387904x4xf32>)
  return
}
