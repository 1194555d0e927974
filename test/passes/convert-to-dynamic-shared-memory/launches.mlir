// RUN: lowerdeck-opt %s --split-input-file --convert-to-dynamic-shared-memory | FileCheck %s
// RUN: lowerdeck-opt %s --split-input-file --convert-to-dynamic-shared-memory --convert-to-dynamic-shared-memory | FileCheck %s
// RUN: lowerdeck-opt %s --split-input-file --pass-pipeline='builtin.module(func.func(convert-to-dynamic-shared-memory),gpu.module(gpu.func(convert-to-dynamic-shared-memory)))' | FileCheck %s

module attributes {gpu.container_module} {
  // CHECK-LABEL: func.func @main
  // CHECK-SAME:  %[[GIVEN:[^ ]*]]: i32
  func.func @main(%n: index, %given: i32, %token: !gpu.async.token) {
    // CHECK: gpu.launch_func {{.*}}@small {{.*}} dynamic_shared_memory_size %c64_i32 args({{.*}}) {lowerdeck.shared_bytes = 64 : i64}
    gpu.launch_func @kernels::@small blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)

    // CHECK: gpu.launch_func {{.*}}@large {{.*}} dynamic_shared_memory_size %c4196_i32
    %own = arith.constant 100 : i32
    gpu.launch_func @kernels::@large blocks in (%n, %n, %n) threads in (%n, %n, %n)
        dynamic_shared_memory_size %own args(%n : index)

    // CHECK: %[[SUM:.*]] = arith.addi %[[GIVEN]], %c64_i32
    // CHECK: gpu.launch_func {{.*}} dynamic_shared_memory_size %[[SUM]]
    gpu.launch_func @kernels::@small blocks in (%n, %n, %n) threads in (%n, %n, %n)
        dynamic_shared_memory_size %given args(%n : index)

    // CHECK: %[[DONE:.*]] = gpu.launch_func async [%{{.*}}] {{.*}} dynamic_shared_memory_size %c4096_i32
    // CHECK: gpu.wait [%[[DONE]]]
    %done = gpu.launch_func async [%token] @kernels::@large blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
    gpu.wait [%done]

    // CHECK:     gpu.launch_func {{.*}}@none
    // CHECK-NOT: dynamic_shared_memory_size
    // CHECK:     return
    gpu.launch_func @kernels::@none blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }

  gpu.module @kernels {
    gpu.func @small(%i: index) workgroup(%tile: memref<16xf32, 3>) kernel {
      %x = memref.load %tile[%i] : memref<16xf32, 3>
      gpu.return
    }
    gpu.func @large(%i: index) workgroup(%tile: memref<1024xf32, 3>) kernel {
      %x = memref.load %tile[%i] : memref<1024xf32, 3>
      gpu.return
    }
    gpu.func @none() kernel {
      gpu.return
    }
  }
}

// -----

// CHECK-LABEL: func.func @launch_body
// CHECK-NOT:   memref.alloc
// CHECK:       gpu.launch {{.*}} dynamic_shared_memory_size %c448_i32 {
// CHECK-NEXT:  gpu.dynamic_shared_memory
// CHECK-NOT:   memref.alloc
// CHECK:       } {lowerdeck.shared_bytes = 448 : i64
func.func private @use(memref<16xf32, 3>, memref<32xf32, 3>, memref<64xf32, 3>)
func.func @launch_body(%n: index) {
  %outside = memref.alloc() : memref<64xf32, 3>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n)
      workgroup(%attribution: memref<16xf32, 3>) {
    %inside = memref.alloc() : memref<32xf32, 3>
    func.call @use(%attribution, %inside, %outside) : (memref<16xf32, 3>, memref<32xf32, 3>, memref<64xf32, 3>) -> ()
    gpu.terminator
  }
  return
}
