// Skip-gram word vectors, with negative sampling. A row of its data:
//
//   {"word": 17, "context": 4, "negatives": [9001, 3, 58, 3, 710]}

!table = !train.tensor<f32[10000, 8]>
!scores = !train.tensor<f32[B, 6]>
!scalar = !train.tensor<f32[]>

func.func @model(
    %word: !train.tensor<i32[B]> {train.input = "data/word"},
    %context: !train.tensor<i32[B, 1]> {train.input = "data/context"},
    %negatives: !train.tensor<i32[B, 5]> {train.input = "data/negatives"},
    %count: !scalar {train.input = "example_count"},
    %inputs: !table
        {train.parameter = "inputs", train.table = "sparse", train.init = {uniform = 0.0625}},
    %outputs: !table
        {train.parameter = "outputs", train.table = "sparse", train.init = {constant = 0.0}},
    %biases: !train.tensor<f32[10000, 1]>
        {train.parameter = "biases", train.table = "sparse", train.init = {constant = 0.0}})
    -> (!scalar {train.output = "loss"}) {
  %others = train.concat %context, %negatives {dim = 1} : (i32[B, 1], i32[B, 5]) -> i32[B, 6]
  %in = train.gather %inputs, %word : (!table, i32[B]) -> f32[B, 8]
  %out = train.gather %outputs, %others : (!table, i32[B, 6]) -> f32[B, 6, 8]
  %bias = train.gather %biases, %others : (f32[10000, 1], i32[B, 6]) -> f32[B, 6, 1]
  %wide = train.broadcast %in {dims = [0, 2]} : (f32[B, 8]) -> f32[B, 6, 8]
  %products = train.mul %wide, %out : f32[B, 6, 8]
  %dots = train.reduce %products {kind = "sum", dims = [2]} : (f32[B, 6, 8]) -> !scores
  %flat = train.reshape %bias : (f32[B, 6, 1]) -> !scores
  %logits = train.add %dots, %flat : !scores

  // The first column is the true word. The loss is -log(sigmoid(x)) for it, and
  // -log(sigmoid(-x)) for the others.
  %column = train.iota {dim = 1} : i32[B, 6]
  %first = train.constant {value = 0} : i32[B, 6]
  %isTrue = train.compare %column, %first {relation = "=="} : (i32[B, 6], i32[B, 6]) -> i1[B, 6]
  %negated = train.neg %logits : !scores
  %signed = train.select %isTrue, %logits, %negated : (i1[B, 6], !scores, !scores) -> !scores
  %chance = train.sigmoid %signed : !scores
  %logs = train.log %chance : !scores
  %total = train.reduce %logs {kind = "sum", dims = [0, 1]} : (!scores) -> !scalar
  %mean = train.div %total, %count : !scalar
  %loss = train.neg %mean : !scalar
  return %loss : !scalar
}
