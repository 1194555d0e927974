// RUN: lowerdeck-opt %s --split-input-file --check-device-code=chip=gfx1201 --verify-diagnostics

gpu.module @kernels {
  func.func @own_layout(%a: vector<8xf16>, %c: vector<8xf32>) -> vector<8xf32> {
    %d = amdgpu.wmma 16x16x16 %a * %a + %c : vector<8xf16>, vector<8xf16>, vector<8xf32>
    return %d : vector<8xf32>
  }
  func.func @older_layout(%a: vector<16xf16>, %c: vector<8xf32>) -> vector<8xf32> {
    // expected-error @+1 {{gfx1201 lacks this form of 'amdgpu.wmma'}}
    %d = amdgpu.wmma 16x16x16 %a * %a + %c : vector<16xf16>, vector<16xf16>, vector<8xf32>
    return %d : vector<8xf32>
  }
}

// -----

gpu.module @kernels {
  func.func @other_family(%a: vector<4xi8>, %c: vector<4xi32>) -> vector<4xi32> {
    // expected-error @+1 {{gfx1201 lacks 'amdgpu.mfma'}}
    %d = amdgpu.mfma 16x16x16 %a * %a + %c blgp = none : vector<4xi8>, vector<4xi8>, vector<4xi32>
    return %d : vector<4xi32>
  }
}

// -----

gpu.module @kernels {
  func.func @later_chip(%x: f32) -> f32 {
    // expected-error @+1 {{gfx1201 lacks 'rocdl.tanh'}}
    %y = rocdl.tanh %x f32 -> f32
    return %y : f32
  }
}

// -----

gpu.module @kernels {
  func.func @other_vendor() -> i32 {
    // expected-error @+1 {{gfx1201 lacks 'llvm.nvvm.activemask'}}
    %m = llvm.call_intrinsic "llvm.nvvm.activemask"() : () -> i32
    return %m : i32
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{its layout is not strided}}
  gpu.func @tiled(%x: memref<8xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>) kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{a kernel's memref arguments need a rank}}
  gpu.func @unranked(%x: memref<*xf32>) kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  func.func @older_instruction(%a: vector<16xf16>, %c: vector<8xf32>) -> vector<8xf32> {
    // expected-error @+1 {{gfx1201 lacks this form of 'rocdl.wmma.f32.16x16x16.f16'}}
    %d = rocdl.wmma.f32.16x16x16.f16 %a, %a, %c : (vector<16xf16>, vector<16xf16>, vector<8xf32>) -> vector<8xf32>
    return %d : vector<8xf32>
  }
}

// -----

gpu.module @kernels {
  func.func @other_fp8(%x: f32) -> vector<4xf8E4M3FNUZ> {
    // expected-error @+1 {{gfx1201 lacks this form of 'amdgpu.packed_trunc_2xfp8'}}
    %y = amdgpu.packed_trunc_2xfp8 %x, undef into undef[word 0] : f32 to vector<4xf8E4M3FNUZ>
    return %y : vector<4xf8E4M3FNUZ>
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{a memref cannot hold pointers}}
  func.func @pointers(%table: memref<vector<8x!llvm.ptr>>) {
    return
  }
}
