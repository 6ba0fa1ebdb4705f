// RUN: split-file %s %t
// RUN: cogway import --model %t/tensorflow | FileCheck %s --check-prefix=TF --implicit-check-not=frozen

// TF:      train.config = {{.*}}BertForPreTraining{{.*}}gelu_pytorch_tanh{{.*}}\22model_type\22: \22bert\22
// TF:      %embeddings.word_embeddings.weight: !train.tensor<f32[50, 8]>
// TF-SAME:   "cls.predictions.decoder.weight"
// TF-SAME:   truncated_normal = 2.000000e-02
// TF-NEXT: %embeddings.token_type_embeddings.weight: !train.tensor<f32[16, 8]>
// TF:      train.aliases = ["embeddings.LayerNorm.weight", "bert.embeddings.LayerNorm.gamma", "embeddings.LayerNorm.gamma"]
// TF:      %cls.seq_relationship.weight: !train.tensor<f32[2, 8]>
// TF:      "label_loss"{{.*}}"label_accuracy"{{.*}}"example_loss"{{.*}}"example_accuracy"{{.*}}"loss"
// TF:      train.gelu {{.*}} {tanh}

// RUN: cogway import --model %t/base.json --task masked-lm | FileCheck %s --check-prefix=MASKED --implicit-check-not=pooler
// MASKED: train.config = {{.*}}BertForMaskedLM
// MASKED: train.gather %embeddings.word_embeddings.weight, %input_ids {frozen
// MASKED: train.gather %{{.*}}, %prediction_rows

// RUN: cogway import --model %t/base.json --task classify --num-labels 3 -o %t/classify.mlir
// RUN: FileCheck %s --check-prefix=CLASSIFY --implicit-check-not=prediction < %t/classify.mlir
// CLASSIFY: train.config = {{.*}}BertForSequenceClassification{{.*}}LABEL_2
// CLASSIFY: %classifier.weight: !train.tensor<f32[3, 8]>
// CLASSIFY: train.first_rows %row_keys

// RUN: cogway import --model %t/base.json --task regress -o %t/regress.mlir
// RUN: FileCheck %s --check-prefix=REGRESS < %t/regress.mlir
// RUN: cogway import --model %t/scorer.json | FileCheck %s --check-prefix=REGRESS
// REGRESS: train.config = {{.*}}BertForSequenceClassification{{.*}}\22problem_type\22: \22regression\22
// REGRESS: %example_values: !train.tensor<f32[B]>
// REGRESS: !train.tensor<f32[B, 1]> {train.output = "logits"}

// RUN: cogway import --model %t/base.json --task classify-tokens --num-labels 5 -o %t/tag.mlir
// RUN: FileCheck %s --check-prefix=TAG --implicit-check-not=pooler --implicit-check-not=shift < %t/tag.mlir
// TAG: train.config = {{.*}}BertForTokenClassification{{.*}}LABEL_4
// TAG: "label_accuracy"{{.*}}!train.tensor<f32[T, 5]> {train.output = "logits"}

// An imported model's task follows from its inputs.
// RUN: cogway plan --model %t/classify.mlir --task classify --num-labels 3
// RUN: cogway plan --model %t/regress.mlir --task regress
// RUN: cogway plan --model %t/tag.mlir --task classify-tokens --num-labels 5
// RUN: not cogway plan --model %t/classify.mlir --task masked-lm 2>&1 | FileCheck %s --check-prefix=OTHER
// OTHER: --task is masked-lm, but the inputs of {{.*}} are those of classify

// RUN: not cogway import --model %t/base.json 2>&1 | FileCheck %s --check-prefix=HEADLESS
// HEADLESS: --task is required. Choose from: bert-pretrain, masked-lm, classify

// DEFINE: %{refuse} = > %t.json && not cogway import --model %t.json --task classify 2>&1 | FileCheck %s -DKEY
// RUN: echo '{"model_type": "bert", "is_decoder": true}' %{refuse}=is_decoder
// RUN: echo '{"model_type": "bert", "position_embedding_type": "relative_key"}' %{refuse}=position_embedding_type
// RUN: echo '{"model_type": "bert", "problem_type": "multi_label_classification"}' %{refuse}=problem_type
// RUN: echo '{"model_type": "bert", "num_labels": 1}' %{refuse}=num_labels
// RUN: echo '{"model_type": "bert", "id2label": {"0": "a", "2": "b"}}' %{refuse}=id2label
// RUN: echo '{"model_type": "bert", "pad_token_id": 30522}' %{refuse}=pad_token_id
// RUN: echo '{"model_type": "gpt2"}' %{refuse}=model_type
// RUN: echo '{"type_vocab_size": 2}' %{refuse}=vocab_size
// RUN: echo '{"type_vocab_size": 2, "vocab_size": 9, "embedding_size": 128}' %{refuse}=embedding_size
// CHECK: .json: '[[KEY]]'

//--- tensorflow/bert_config.json
{"vocab_size": 50, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}

//--- base.json
{"architectures": ["BertModel"], "vocab_size": 50, "hidden_size": 8, "num_hidden_layers": 1,
 "num_attention_heads": 2, "intermediate_size": 16}

//--- scorer.json
{"architectures": ["BertForSequenceClassification"], "num_labels": 1, "num_hidden_layers": 1}
