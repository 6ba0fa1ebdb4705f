// Generation keeps a cache, despite rotary positions and attention's bias.

// RUN: split-file %s %t
// DEFINE: %{extend} = | cogway-opt --train-bind-dimensions=bounds=B:2,S:8,T:16,L:8,U:16 --train-create-entries --train-cache-attention | FileCheck %s --check-prefix

// RUN: cogway import --model %t/llama.json %{extend} LLAMA
// LLAMA: train.config = {{.*}}LlamaForCausalLM
// LLAMA: func @extend({{.*}}"new_positions"
// LLAMA: train.literal {values = array<f64: 5.000000e-01, 0.0500000007{{[0-9]*}}>}
// LLAMA: train.rotary

// RUN: cogway import --model %t/t5.json %{extend} T5
// T5: train.tokens = {decoder_start = 0 : i64, end = 1 : i64, pad = 0 : i64}
// T5: func @extend
// T5: train.attention {{.*}}, f32[2056]) ->

// DEFINE: %{refuse} = > %t.json && not cogway import --model %t.json 2>&1 | FileCheck %s -DKEY
// DEFINE: %{llama} = "model_type": "llama"
// RUN: echo '{%{llama}, "rope_scaling": {"type": "yarn"}}' %{refuse}=rope_scaling.type
// RUN: echo '{%{llama}, "rope_parameters": {"rope_type": "llama3"}}' %{refuse}=rope_parameters.factor
// RUN: echo '{%{llama}, "rope_parameters": 3}' %{refuse}=rope_parameters
// RUN: echo '{%{llama}, "rope_theta": 0}' %{refuse}=rope_theta
// RUN: echo '{%{llama}, "partial_rotary_factor": 0.5}' %{refuse}=partial_rotary_factor
// RUN: echo '{%{llama}, "num_key_value_heads": 5}' %{refuse}=num_key_value_heads
// RUN: echo '{%{llama}, "head_dim": 5}' %{refuse}=head_dim
// RUN: echo '{"model_type": "qwen2", "use_sliding_window": true}' %{refuse}=use_sliding_window
// RUN: echo '{"model_type": "qwen2", "layer_types": ["sliding_attention"]}' %{refuse}=layer_types
// RUN: echo '{"model_type": "t5", "feed_forward_proj": "gated-mish"}' %{refuse}=feed_forward_proj
// RUN: echo '{"model_type": "t5", "relative_attention_max_distance": 16}' %{refuse}=relative_attention_max_distance
// RUN: echo '{"architectures": ["RobertaForMaskedLM"], "pad_token_id": null}' %{refuse}=pad_token_id
// RUN: echo '{"architectures": ["DistilBertForSequenceClassification"], "problem_type": "regression"}' %{refuse}=problem_type
// CHECK: .json: '[[KEY]]'

// Its rotary positions are described as before transformers 5.
//--- llama.json
{"architectures": ["LlamaModel"], "hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1,
 "rope_theta": 100, "rope_scaling": {"type": "linear", "factor": 2}}

//--- t5.json
{"model_type": "t5", "num_layers": 1}
