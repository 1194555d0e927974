// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --convert-kernels-to-llvm=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --convert-kernels-to-llvm=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL
// Converting twice changes nothing.
// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --convert-kernels-to-llvm=chip=gfx942 --convert-kernels-to-llvm=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @attributes
  // CHECK-SAME:  (%arg0: !llvm.ptr, %arg1: !llvm.ptr {llvm.align = 16 : i64, llvm.noalias}, %arg2: i64, %arg3: i8)
  // NVVM-SAME:   nvvm.maxntid = array<i32: 8, 4, 1>
  // ROCDL-SAME:  rocdl.flat_work_group_size = "32,32"
  gpu.func @attributes(%x: memref<f32> {llvm.align = 16, llvm.noalias}, %nibble: i4) kernel
      attributes {known_block_size = array<i32: 8, 4, 1>} {
    gpu.return
  }

  // CHECK-LABEL: llvm.func @backwards
  // NVVM-NOT:    maxntid
  // ROCDL-SAME:  rocdl.flat_work_group_size = "1,1024"
  // CHECK-NOT:   nuw
  // CHECK:       llvm.fmul
  // ROCDL-NEXT:  "llvm.amdgcn.softwqm"
  // CHECK-NEXT:  llvm.intr.sqrt
  gpu.func @backwards(%x: memref<4xf32, strided<[-1], offset: 3>>, %i: index) kernel {
    %v = memref.load %x[%i] : memref<4xf32, strided<[-1], offset: 3>>
    %square = arith.mulf %v, %v : f32
    %root = llvm.intr.sqrt(%square) : (f32) -> f32
    memref.store %root, %x[%i] : memref<4xf32, strided<[-1], offset: 3>>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @plain_function(%arg0: f32)
  // NVVM-SAME:   nvvm.kernel
  // ROCDL-SAME:  rocdl.kernel
  func.func @plain_function(%x: f32) attributes {gpu.kernel} {
    return
  }

  // CHECK-LABEL: llvm.func @written_in_llvm
  // NVVM-SAME:   {gpu.kernel, nvvm.kernel}
  // NVVM:        llvm.alloca {{.*}} -> !llvm.ptr{{$}}
  // ROCDL:       llvm.alloca {{.*}} -> !llvm.ptr<5>
  // ROCDL-NEXT:  llvm.addrspacecast
  llvm.func @written_in_llvm(%n: i32) attributes {rocdl.kernel} {
    %buffer = llvm.alloca %n x i32 : (i32) -> !llvm.ptr
    llvm.store %n, %buffer : i32, !llvm.ptr
    llvm.return
  }
}

// CHECK: func.func @host
func.func @host(%x: f32) {
  return
}

// -----

gpu.module @kernels {
  func.func private @elsewhere()
  gpu.func @k() kernel {
    // expected-error @+1 {{this needs the function 'elsewhere', which device code lacks}}
    func.call @elsewhere() : () -> ()
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @k(%x: memref<4x4xf32>) kernel {
    // expected-error @+1 {{cannot lower 'linalg.softmax' on (memref<4x4xf32>, memref<4x4xf32>)}}
    linalg.softmax dimension(1) ins(%x : memref<4x4xf32>) outs(%x : memref<4x4xf32>)
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @k() kernel {
    // expected-error @+1 {{run the memory stage first}}
    %tile = memref.alloc() : memref<4xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @k(%x: f32) kernel {
    // expected-error @+1 {{run the legalize stage first}}
    %m = arith.minimumf %x, %x : f32
    gpu.return
  }
}
