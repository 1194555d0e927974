// RUN: lowerdeck-opt %s --split-input-file --verify-diagnostics --lower-bf16-mma-sync | FileCheck %s

// CHECK-LABEL: func.func @bf16
// CHECK:       nvvm.mma.sync A[%{{.*}}, %{{.*}}, %{{.*}}, %{{.*}}] B[%{{.*}}, %{{.*}}] C[
// CHECK-SAME:  multiplicandAPtxType = #nvvm.mma_type<bf16>
// CHECK-SAME:  shape = #nvvm.shape<m = 16, n = 8, k = 16>
// CHECK:       %[[SUMS:.*]] = vector.from_elements {{.*}} : vector<2x2xf32>
// CHECK-NEXT:  return %[[SUMS]]
func.func @bf16(%a: vector<4x2xbf16>, %b: vector<2x2xbf16>, %c: vector<2x2xf32>) -> vector<2x2xf32> {
  %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 16]}
      : (vector<4x2xbf16>, vector<2x2xbf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return %d : vector<2x2xf32>
}

// CHECK-LABEL: func.func @f16
// CHECK-NEXT:  nvgpu.mma.sync
func.func @f16(%a: vector<4x2xf16>, %b: vector<2x2xf16>, %c: vector<2x2xf32>) -> vector<2x2xf32> {
  %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 16]}
      : (vector<4x2xf16>, vector<2x2xf16>, vector<2x2xf32>) -> vector<2x2xf32>
  return %d : vector<2x2xf32>
}

// -----

func.func @narrow_sums(%a: vector<4x2xbf16>, %b: vector<2x2xbf16>, %c: vector<2x2xbf16>) {
  // expected-error @below {{mma.sync adds bf16 products in f32, not in bf16}}
  %d = nvgpu.mma.sync(%a, %b, %c) {mmaShape = [16, 8, 16]}
      : (vector<4x2xbf16>, vector<2x2xbf16>, vector<2x2xbf16>) -> vector<2x2xbf16>
  return
}
