// A dense layer, fitted by mean squared error. A row of its data:
//
//   {"x": [1000 numbers], "y": [1000 numbers]}

!rows = !train.tensor<f32[B, 1000]>
!scalar = !train.tensor<f32[]>

func.func @model(
    %x: !rows {train.input = "data/x"},
    %y: !rows {train.input = "data/y"},
    %count: !scalar {train.input = "example_count"},
    %w: !train.tensor<f32[1000, 1000]>
        {train.parameter = "fc_w", train.init = {uniform = 0.05}},
    %b: !train.tensor<f32[1000]>
        {train.parameter = "fc_b", train.init = {constant = 0.0}})
    -> (!scalar {train.output = "loss"}) {
  %guess = train.linear %x, %w, %b : (!rows, f32[1000, 1000], f32[1000]) -> !rows
  %error = train.sub %guess, %y : !rows
  %squares = train.mul %error, %error : !rows
  %total = train.reduce %squares {kind = "sum", dims = [0, 1]} : (!rows) -> !scalar
  %width = train.constant {value = 1000.0} : !scalar
  %elements = train.mul %count, %width : !scalar
  %loss = train.div %total, %elements : !scalar
  return %loss : !scalar
}
