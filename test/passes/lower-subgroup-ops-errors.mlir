// RUN: lowerdeck-opt %s --split-input-file --lower-subgroup-ops=chip=gfx1100 --verify-diagnostics

gpu.module @kernels {
  gpu.func @wide_cluster(%x: f32) kernel {
    // expected-error @+1 {{gpu.subgroup_reduce spans 64 lanes, but a subgroup of gfx1100 has 32}}
    %r = gpu.subgroup_reduce add %x cluster(size = 32, stride = 2) : (f32) -> f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @wide_shuffle(%x: f32) kernel {
    %width = arith.constant 64 : i32
    // expected-error @+1 {{gpu.shuffle spans 64 lanes}}
    %r, %valid = gpu.shuffle down %x, %width, %width : f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @some_threads(%x: f32, %n: index) kernel {
    %t = gpu.thread_id x
    %inside = arith.cmpi ult, %t, %n : index
    scf.if %inside {
      // expected-error @+1 {{gpu.all_reduce needs all threads of the block}}
      %r = gpu.all_reduce add %x {} : (f32) -> f32
    }
    gpu.return
  }
}
