// RUN: lowerdeck-opt %s --split-input-file --allocate-private-memory=chip=gfx942 --verify-diagnostics | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @in_a_loop
  // CHECK-NEXT:  %[[STACK:.*]] = memref.alloca() {alignment = 64 : i64} : memref<4xf32, #gpu.address_space<private>>
  // CHECK-NEXT:  %[[GENERIC:.*]] = memref.memory_space_cast %[[STACK]]
  // CHECK-NEXT:  scf.for
  // CHECK-NEXT:  memref.store %{{.*}}, %[[GENERIC]]
  // CHECK-NEXT:  }
  gpu.func @in_a_loop(%x: f32, %n: index) kernel {
    scf.for %i = %n to %n step %n {
      %buffer = memref.alloc() {alignment = 64} : memref<4xf32>
      memref.store %x, %buffer[%i] : memref<4xf32>
      memref.dealloc %buffer : memref<4xf32>
    }
    gpu.return
  }

  // CHECK-LABEL: gpu.func @bounded_size
  // CHECK-NEXT:  %[[STACK:.*]] = memref.alloca() {alignment = 8 : i64} : memref<64xi8, #gpu.address_space<private>>
  // CHECK:       %[[SIZE:.*]] = arith.minsi
  // CHECK:       memref.view %[[STACK]][%c0][%[[SIZE]]]
  gpu.func @bounded_size(%x: f64, %n: index) kernel {
    %most = arith.constant 8 : index
    %size = arith.minsi %n, %most : index
    %buffer = memref.alloca(%size) : memref<?xf64>
    memref.store %x, %buffer[%n] : memref<?xf64>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @attribution(%{{.*}}: f32) kernel {
  // CHECK-NEXT:  memref.alloca() {alignment = 32 : i64} : memref<f32, #gpu.address_space<private>>
  gpu.func @attribution(%x: f32) private(%own: memref<f32, 5> {llvm.align = 32}) kernel {
    memref.store %x, %own[] : memref<f32, 5>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @unchanged
  // CHECK-NEXT:  memref.alloca() : memref<4xf32, #gpu.address_space<private>>
  // CHECK-NEXT:  memref.alloc() : memref<4xf32, 3>
  // CHECK-NEXT:  memref.dealloc
  gpu.func @unchanged(%i: index) kernel {
    %own = memref.alloca() : memref<4xf32, #gpu.address_space<private>>
    %shared = memref.alloc() : memref<4xf32, 3>
    memref.dealloc %shared : memref<4xf32, 3>
    %x = memref.load %own[%i] : memref<4xf32, #gpu.address_space<private>>
    gpu.return
  }
}

// CHECK-LABEL: func.func @host
// CHECK-NEXT:  memref.alloc() : memref<4xf32>
func.func @host() {
  %buffer = memref.alloc() : memref<4xf32>
  return
}

// -----

gpu.module @kernels {
  gpu.func @unbounded(%n: index) kernel {
    // expected-error @below {{has no bound at compile time}}
    %buffer = memref.alloc(%n) : memref<?xf32>
    %x = memref.load %buffer[%n] : memref<?xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{needs 400000 bytes of private memory for each thread}}
  gpu.func @too_big(%i: index) kernel {
    // expected-note @below {{400000 bytes for memref<100000xf32>}}
    %buffer = memref.alloca() : memref<100000xf32>
    %x = memref.load %buffer[%i] : memref<100000xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @frees_an_argument(%buffer: memref<4xf32>) kernel {
    // expected-error @below {{device code cannot free memory that it did not allocate}}
    memref.dealloc %buffer : memref<4xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @global_memory(%i: index) kernel {
    // expected-error @below {{device code cannot allocate in the memory space #gpu.address_space<global>}}
    %buffer = memref.alloc() : memref<4xf32, #gpu.address_space<global>>
    %x = memref.load %buffer[%i] : memref<4xf32, #gpu.address_space<global>>
    gpu.return
  }
}
