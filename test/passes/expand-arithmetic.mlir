// RUN: lowerdeck-opt %s --split-input-file --expand-arithmetic --verify-diagnostics | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: func.func @index
  // CHECK-NEXT:  %[[Q:.*]] = arith.ceildivui %arg0, %arg1 : index
  // CHECK-NEXT:  arith.cmpi slt, %[[Q]], %arg1 : index
  func.func @index(%a: index, %b: index) -> i1 {
    %q = index.ceildivu %a, %b
    %less = index.cmp slt(%q, %b)
    return %less : i1
  }

  // CHECK-LABEL: func.func @flattened
  // CHECK:       math.ctlz %{{.*}} : vector<6xi32>
  func.func @flattened(%v: vector<2x3xi32>) -> vector<2x3xi32> {
    %r = math.ctlz %v : vector<2x3xi32>
    return %r : vector<2x3xi32>
  }

  // CHECK-LABEL: func.func @scaled
  // CHECK:       arith.extf %arg1 : f8E8M0FNU to f32
  // CHECK:       arith.mulf
  func.func @scaled(%x: f4E2M1FN, %scale: f8E8M0FNU) -> f32 {
    %r = arith.scaling_extf %x, %scale : f4E2M1FN, f8E8M0FNU to f32
    return %r : f32
  }

  // CHECK-LABEL: func.func @unchanged
  // CHECK-NEXT:  arith.truncf %arg0 : f32 to f16
  // CHECK-NEXT:  math.ctlz %arg1 : i32
  // CHECK-NEXT:  return
  func.func @unchanged(%x: f32, %n: i32) -> (f16, i32) {
    %h = arith.truncf %x : f32 to f16
    %zeros = math.ctlz %n : i32
    return %h, %zeros : f16, i32
  }
}

// -----

gpu.module @kernels {
  gpu.func @directed(%x: f32) kernel {
    // expected-error @+1 {{conversions to f8E5M2 round to nearest even}}
    %r = arith.truncf %x upward : f32 to f8E5M2
    gpu.return
  }
}
