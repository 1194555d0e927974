// RUN: lowerdeck-opt %s --split-input-file --check-device-code=chip=sm_70 --verify-diagnostics | FileCheck %s

// Host code may hold anything, and what nobody uses need not suit the chip.
// CHECK-LABEL: gpu.func @unused
// CHECK-NEXT:  gpu.return
// CHECK:       tensor.empty
gpu.module @kernels {
  gpu.func @unused() kernel {
    %id = gpu.cluster_id x
    gpu.return
  }
}
func.func @host() {
  %t = tensor.empty() : tensor<4xf128>
  return
}

// -----

gpu.module @kernels {
  gpu.func @too_old(%out: memref<index>) kernel {
    // expected-error @+1 {{sm_70 lacks 'gpu.cluster_id'}}
    %id = gpu.cluster_id x
    memref.store %id, %out[] : memref<index>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @other_vendor() kernel {
    // expected-error @+1 {{sm_70 lacks 'amdgpu.lds_barrier', which is for another vendor's chips}}
    amdgpu.lds_barrier
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @host_op() kernel {
    // expected-error @+1 {{'gpu.alloc' is for host code}}
    %m = gpu.alloc() : memref<4xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @tensors() kernel {
    // expected-error @+1 {{kernels cannot use the tensor dialect}}
    %t = tensor.empty() : tensor<4xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{memref<4xf128>: GPUs do not have that floating-point format}}
  gpu.func @quad(%x: memref<4xf128>) kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{memref<4xf32, 9>: GPUs have no such memory space}}
  gpu.func @space(%x: memref<4xf32, 9>) kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @wide(%x: i128, %out: memref<f32>) kernel {
    // expected-error @+1 {{cannot lower 'arith.sitofp' on integers of more than 64 bits}}
    %f = arith.sitofp %x : i128 to f32
    memref.store %f, %out[] : memref<f32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-warning @+1 {{its block is [64, 32, 1], but sm_70 allows blocks of 1024 threads}}
  gpu.func @crowded() kernel attributes {known_block_size = array<i32: 64, 32, 1>} {
    gpu.return
  }
}
