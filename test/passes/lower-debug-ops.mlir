// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --lower-debug-ops=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --lower-debug-ops=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @print
  // CHECK:       arith.extui %arg0 : i8 to i32
  // CHECK:       gpu.printf "%u %d %lld\0A", {{.*}} : i32, i32, i64
  // CHECK:       gpu.printf "( %g, %g )\0A", {{.*}} : f64, f64
  // CHECK-NEXT:  gpu.printf "100%%"
  gpu.func @print(%byte: i8, %index: index, %pair: vector<2xf16>) kernel {
    gpu.printf "%u %d %lld\n", %byte, %index, %byte : i8, index, i8
    vector.print %pair : vector<2xf16>
    vector.print str "100%"
    gpu.return
  }

  // CHECK-LABEL: gpu.func @assert
  // NVVM-NEXT:   cf.assert
  // ROCDL:       scf.if
  // ROCDL-NEXT:  gpu.printf "{{.*}}lower-debug-ops.mlir:{{[0-9]+}}:5: assertion failed: under 5%%\0A"
  // ROCDL-NEXT:  llvm.intr.trap
  gpu.func @assert(%holds: i1) kernel {
    cf.assert %holds, "under 5%"
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @too_few(%x: i32) kernel {
    // expected-error @+1 {{the format reads 2 values, but 1 are given}}
    gpu.printf "%d %s", %x : i32
    gpu.return
  }
}
