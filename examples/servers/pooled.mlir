// Classifies three sequences of ids by the averages of their embeddings. The first
// two share a table. A row of its data:
//
//   {"title": [5, 981], "brand": [17], "profile": [3, 3, 250], "label": 1}

!table = !train.tensor<f32[1000, 64]>
!pooled = !train.tensor<f32[B, 64]>
!scalar = !train.tensor<f32[]>

func.func @model(
    %title: !train.tensor<i32[Titles]> {train.input = "data/title"},
    %titles: !train.segments<B, Titles, Title> {train.input = "segments/title"},
    %brand: !train.tensor<i32[Brands]> {train.input = "data/brand"},
    %brands: !train.segments<B, Brands, Brand> {train.input = "segments/brand"},
    %profile: !train.tensor<i32[Profiles]> {train.input = "data/profile"},
    %profiles: !train.segments<B, Profiles, Profile> {train.input = "segments/profile"},
    %label: !train.tensor<i32[B]> {train.input = "data/label"},
    %count: !scalar {train.input = "example_count"},
    %shared: !table
        {train.parameter = "shared", train.table = "sparse", train.init = {uniform = 0.1}},
    %own: !table
        {train.parameter = "profiles", train.table = "sparse", train.init = {uniform = 0.1}},
    %w: !train.tensor<f32[192, 2]> {train.parameter = "fc_w", train.init = {uniform = 0.2}},
    %b: !train.tensor<f32[2]> {train.parameter = "fc_b", train.init = {constant = 0.0}})
    -> (!scalar {train.output = "loss"}) {
  %0 = train.gather %shared, %title : (!table, i32[Titles]) -> f32[Titles, 64]
  %1 = train.gather %shared, %brand : (!table, i32[Brands]) -> f32[Brands, 64]
  %2 = train.gather %own, %profile : (!table, i32[Profiles]) -> f32[Profiles, 64]
  %3 = train.sequence_pool %0, %titles
      : (f32[Titles, 64], segments<B, Titles, Title>) -> !pooled
  %4 = train.sequence_pool %1, %brands
      : (f32[Brands, 64], segments<B, Brands, Brand>) -> !pooled
  %5 = train.sequence_pool %2, %profiles
      : (f32[Profiles, 64], segments<B, Profiles, Profile>) -> !pooled
  %joined = train.concat %3, %4, %5 {dim = 1} : (!pooled, !pooled, !pooled) -> f32[B, 192]
  %logits = train.linear %joined, %w, %b : (f32[B, 192], f32[192, 2], f32[2]) -> f32[B, 2]
  %losses = train.cross_entropy %logits, %label : (f32[B, 2], i32[B]) -> f32[B]
  %total = train.reduce %losses {kind = "sum", dims = [0]} : (f32[B]) -> !scalar
  %loss = train.div %total, %count : !scalar
  return %loss : !scalar
}
