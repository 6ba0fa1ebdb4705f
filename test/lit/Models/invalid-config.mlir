// DEFINE: %{gpt2} = "model_type": "gpt2"
// DEFINE: %{refuse} = > %t.json && not cogway import --model %t.json 2>&1 | FileCheck %s --check-prefix

// RUN: printf '{\n"n_embd": 8,\n}' %{refuse} SYNTAX
// SYNTAX: .json:3: invalid JSON

// RUN: echo '{"x": 1e999}' %{refuse} HUGE
// HUGE: a number is too large

// RUN: %{python} -c "print('{\"x\": ' + '[' * 100000 + ']' * 100000 + '}')" %{refuse} DEEP
// DEEP: nested more than 64 deep

// RUN: echo '{}' %{refuse} UNTYPED
// UNTYPED: 'model_type' is missing

// RUN: echo '{"model_type": "mamba"}' %{refuse} TYPE
// TYPE: 'model_type' is 'mamba', which is not supported

// RUN: echo '{%{gpt2}, "architectures": ["GPT2ForSequenceClassification"]}' %{refuse} HEAD
// RUN: cogway import --model %t.json --task causal-lm > /dev/null
// HEAD: 'architectures' is [GPT2ForSequenceClassification], which is not supported

// RUN: echo '{%{gpt2}, "n_layer": 18446744073709551615}' %{refuse} COUNT
// RUN: echo '{%{gpt2}, "n_layer": 1.5}' %{refuse} COUNT
// RUN: echo '{%{gpt2}, "n_layer": true}' %{refuse} COUNT
// COUNT: 'n_layer' must be an integer from 1 to 1024

// RUN: echo '{%{gpt2}, "n_embd": 24, "hidden_size": 48}' %{refuse} ALIAS
// ALIAS: 'hidden_size' is 48, but 'n_embd' means the same and is 24

// RUN: echo '{%{gpt2}, "n_embd": 25}' %{refuse} HEADS
// HEADS: 'n_head' is 12, which does not divide 'n_embd', 25

// RUN: echo '{%{gpt2}, "attn_pdrop": 1}' %{refuse} RATE
// RATE: 'attn_pdrop' must be at least 0 and below 1, but is 1

// RUN: echo '{%{gpt2}, "activation_function": "mish"}' %{refuse} ACTIVATION
// ACTIVATION: 'activation_function' is 'mish', which is not supported. Choose from gelu,

// RUN: echo '{%{gpt2}, "pruned_heads": {"0": [1]}}' %{refuse} FEATURE
// RUN: echo '{%{gpt2}, "add_cross_attention": true}' %{refuse} FEATURE
// FEATURE: .json: '{{.*}}' is {{.*}}, which is not supported
