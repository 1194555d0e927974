// RUN: lowerdeck-opt %s --pack-half-arithmetic=chip=sm_90 | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: lowerdeck-opt %s --pack-half-arithmetic=chip=gfx942 | FileCheck %s --check-prefixes=CHECK,CDNA
// RUN: lowerdeck-opt %s --pack-half-arithmetic=chip=gfx942 --remarks 2>&1 | FileCheck %s --check-prefix=REMARK

// REMARK: remark: the arithmetic is not packed: gfx942 has none for bf16 pairs

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @scale_and_shift
  // CHECK-SAME:  (%[[V:[a-z0-9]+]]: vector<2xf16>, %[[S:[a-z0-9]+]]: f16
  // CHECK-NEXT:  %[[SPLAT:.*]] = vector.broadcast %[[S]]
  // CHECK-NEXT:  %[[SCALED:.*]] = arith.mulf %[[V]], %[[SPLAT]] : vector<2xf16>
  // CHECK-NEXT:  %[[SUM:.*]] = arith.addf %[[SCALED]], %[[V]] fastmath<nnan> : vector<2xf16>
  // CHECK-NEXT:  memref.store %[[SUM]]
  gpu.func @scale_and_shift(%v: vector<2xf16>, %s: f16, %out: memref<vector<2xf16>>) kernel {
    %a = vector.extract %v[0] : f16 from vector<2xf16>
    %b = vector.extract %v[1] : f16 from vector<2xf16>
    %sa = arith.mulf %a, %s : f16
    %sb = arith.mulf %b, %s : f16
    %ra = arith.addf %sa, %a fastmath<nnan> : f16
    %rb = arith.addf %sb, %b fastmath<nnan> : f16
    %r = vector.from_elements %ra, %rb : vector<2xf16>
    memref.store %r, %out[] : memref<vector<2xf16>>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @unlike_flags
  // CHECK-COUNT-2: arith.addf {{.*}} : f16
  gpu.func @unlike_flags(%a: f16, %b: f16, %out: memref<vector<2xf16>>) kernel {
    %ra = arith.addf %a, %a fastmath<fast> : f16
    %rb = arith.addf %b, %b : f16
    %r = vector.from_elements %ra, %rb : vector<2xf16>
    memref.store %r, %out[] : memref<vector<2xf16>>
    gpu.return
  }

  // CHECK-LABEL: gpu.func @bfloat
  // HOPPER:       arith.addf {{.*}} : vector<2xbf16>
  // CDNA-COUNT-2: arith.addf {{.*}} : bf16
  gpu.func @bfloat(%a: bf16, %b: bf16, %out: memref<vector<2xbf16>>) kernel {
    %ra = arith.addf %a, %a : bf16
    %rb = arith.addf %b, %b : bf16
    %r = vector.from_elements %ra, %rb : vector<2xbf16>
    memref.store %r, %out[] : memref<vector<2xbf16>>
    gpu.return
  }
}
