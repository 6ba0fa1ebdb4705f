// RUN: split-file %s %t
// RUN: cogway import --model %t/default.json | cogway-opt > /dev/null
// RUN: cogway import --model %t/default.json | FileCheck %s
// RUN: cogway import --model %t/variant.json | FileCheck %s --check-prefix=VARIANT --implicit-check-not=train.dropout

// CHECK:      train.config = {{.*}}GPT2LMHeadModel{{.*}}\22dtype\22: \22float32\22{{.*}}\22mine\22: 1e-05
// CHECK-NOT:  train.folder
// CHECK:      %wte.weight: !train.tensor<f32[50257, 768]>
// CHECK-SAME:   train.aliases = ["wte.weight", "lm_head.weight"]
// CHECK-SAME:   normal = 2.000000e-02
// CHECK-SAME:   train.parameter = "transformer.wte.weight"
// CHECK-NEXT: %wpe.weight: !train.tensor<f32[1024, 768]>
// CHECK:      %h.1.mlp.c_proj.weight: !train.tensor<f32[3072, 768]> {{.*}}normal = 1.000000e-02
// CHECK:      train.attention {{.*}} {causal, heads = 12, rate = 1.000000e-01, scale = 1.250000e-01, stream = 1}
// CHECK:      train.gelu {{.*}} {tanh}
// CHECK:      train.linear %{{.*}}, %wte.weight {transposed}

// VARIANT: %wpe.weight: !train.tensor<f32[9, 8]>
// VARIANT: %h.0.mlp.c_fc.weight: !train.tensor<f32[8, 5]>
// VARIANT: {causal, heads = 2, scale = 1.000000e+00
// VARIANT: train.relu
// VARIANT: {causal, heads = 2, scale = 5.000000e-01
// VARIANT: train.linear %{{.*}}, %lm_head.weight {transposed}

//--- default.json
{"architectures": ["GPT2Model"], "n_layer": 2, "n_inner": null, "dtype": "float16", "mine": 1e-5}

//--- variant.json
{"model_type": "gpt2", "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2,
 "max_position_embeddings": 9, "n_inner": 5, "activation_function": "relu", "tie_word_embeddings": false,
 "scale_attn_weights": false, "scale_attn_by_inverse_layer_idx": true,
 "embd_pdrop": 0, "attn_pdrop": 0, "resid_pdrop": 0.0}
