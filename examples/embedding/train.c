/* Trains a language model on a file's bytes, through the C API:
 *
 *   cogway compile --model examples/gpt-small/config.json --batch-size 4 \
 *     -o trainer
 *   train trainer book.txt model
 */

#include <cogway/cogway.h>

#include <stdio.h>
#include <stdlib.h>

enum { Steps = 20, Examples = 4, Length = 32 };

/* The file's next bytes, as token ids. */
static bool readIds(FILE *text, int32_t *ids) {
  for (int index = 0; index < Examples * Length; ++index) {
    ids[index] = fgetc(text);
    if (ids[index] == EOF)
      return false;
  }
  return true;
}

static bool printFirstWeight(CogwayTrainer *trainer) {
  size_t count = 0;
  const CogwayParameter *first = cogwayListParameters(trainer, &count);
  float *values = malloc(first->elements * sizeof(float));
  bool isRead = cogwayReadWeight(trainer, first->name, values, first->elements);
  if (isRead)
    printf("%s starts with %.9g\n", first->name, values[0]);
  free(values);
  return isRead;
}

static bool train(CogwayTrainer *trainer, FILE *text, const char *folder) {
  int32_t ids[Examples * Length] = {0};
  const int64_t shape[] = {Examples, Length};
  CogwayColumn column = {.name = "input_ids",
                         .type = CogwayInt32,
                         .data = ids,
                         .rank = 2,
                         .shape = shape};
  CogwayBatch batch = {&column, 1};
  CogwayFigures figures;

  for (int step = 0; step < Steps && readIds(text, ids); ++step) {
    if (!cogwayStep(trainer, batch, &figures))
      return false;
    puts(figures.json);
  }
  if (readIds(text, ids)) {
    if (!cogwayEvaluate(trainer, &batch, 1, &figures))
      return false;
    printf("The loss on the text that follows is %.4f\n", figures.loss);
  }
  return printFirstWeight(trainer) && cogwaySave(trainer, folder);
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fprintf(stderr, "Usage: %s TRAINER TEXT FOLDER\n", argv[0]);
    return 1;
  }
  FILE *text = fopen(argv[2], "rb");
  if (!text) {
    perror(argv[2]);
    return 1;
  }
  const char *options[] = {"lr=2e-3", "weight_decay=0.01", NULL};
  CogwayTrainer *trainer = cogwayOpen(argv[1], options);
  bool isTrained = trainer && train(trainer, text, argv[3]);
  if (!isTrained)
    fprintf(stderr, "error: %s\n", cogwayGetError());
  cogwayClose(trainer);
  fclose(text);
  return isTrained ? 0 : 1;
}
