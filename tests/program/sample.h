#pragma once

#include "program/program.h"

namespace headrace::testing {

// The values of `sample_program`'s entry point.
enum SampleValue : int { kImage, kCodes, kFilter, kFilterBias, kFeatures, kCache, kPosition, kUpdated };

// A valid program that uses every part of the format: quantize, a dense layer, and an update of a state.
inline Program sample_program() {
  const Type codes = Type::quantized({1, 2, 2, 3}, {Scaling::per_channel, 8, 0, {0.5F, 1, 2}, {0, 128, 255}});
  const Type filter = Type::quantized({2, 3}, {Scaling::per_weight_row, 4, 0, {0.25F, 4}});
  const Type cache = {DType::float32, {8, 2, 2, 2}};
  const Function main = {.name = "main",
                         .values = {{"image", {DType::float32, codes.shape}, Storage::input},
                                    {"", codes},
                                    {"", filter, Storage::constant, 0},
                                    {"", {DType::float32, {2}}, Storage::constant, 1},
                                    {"", {DType::float32, Shape{1, 2, 2, 2}.with(0, Dim::up_to(4))}},
                                    {"cache", cache, Storage::state},
                                    {"position", {DType::int64, {}}, Storage::slot},
                                    {"", cache}},
                         .layers = {{"quantize1", Unary{}, {kImage}, {kCodes}},
                                    {"fc1",
                                     Dense{{Activation::relu()}},
                                     {kCodes, kFilter, kFilterBias},
                                     {kFeatures},
                                     {},
                                     Device::npu,
                                     {"/fc/Gemm", "/Relu"}},
                                    {"update1", UpdateState{}, {kCache, kFeatures, kPosition}, {kUpdated}}},
                         .inputs = {{"image", kImage}},
                         .outputs = {{"all", kUpdated}}};
  return {.name = "sample",
          .constants = {Tensor::of<int8_t>({2, 3}, {-7, 0, 7, 1, 2, 3}), Tensor::of<float>({0.5F, -1})},
          .states = {{"cache", cache}},
          .slots = {{"position", {DType::int64, {}}}},
          .functions = {main},
          .preprocessing = Preprocessing{ResizeMode::letterbox, true, {1, 2, 3}, {4, 5, 6}, true},
          .postprocessing = {Head::yolov8, 2, {"cat", "dog"}},
          .mapping = Mapping{{.name = "small", .mac_efficiency = 0.7},
                             {{{{.layer = 1, .buffers = {{2, true}}}}, {{{kCodes}}}, {{{kFeatures}}}}}},
          .findings = {{"/Relu"}, 64, 31.5F, "fc1"}};
}

}  // namespace headrace::testing
