/* Cogway's C API: runs the program of a training binary inside another program.
 * docs/embedding.md has an example.
 *
 * A function that can fail returns false or NULL, and cogwayGetError then says
 * why. One that fails on its input has changed nothing. Calls on one trainer
 * from several threads take turns. No function keeps a pointer that it is
 * given.
 */

#ifndef COGWAY_COGWAY_H
#define COGWAY_COGWAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct CogwayTrainer CogwayTrainer;

/* Such as "0.1.0". */
const char *cogwayGetVersion(void);

/* The message of this thread's latest failure. It lasts until the next. */
const char *cogwayGetError(void);

/* Loads the program in a binary from `cogway compile`, and its initial weights.
 * `options` is NULL, or a list of run options of `train` that ends with NULL:
 * {"lr=1e-3", "threads=4", NULL}. Repeating a name gives it several values. */
CogwayTrainer *cogwayOpen(const char *binary, const char *const *options);

/* `trainer` may be NULL. No other call may be using it. */
void cogwayClose(CogwayTrainer *trainer);

typedef enum CogwayType {
  CogwayInt32,
  CogwayInt64,
  CogwayFloat32,
  CogwayFloat64
} CogwayType;

/* One column of a batch, such as "input_ids": a dense, row-major array whose
 * first dimension is the examples. */
typedef struct CogwayColumn {
  const char *name;
  CogwayType type;
  const void *data;
  size_t rank;
  const int64_t *shape;
  /* NULL, or the length of each of `examples` ragged examples. The first
   * dimension is then all their items, end to end. */
  const int64_t *lengths;
  size_t examples;
} CogwayColumn;

typedef struct CogwayBatch {
  const CogwayColumn *columns;
  size_t count;
} CogwayBatch;

typedef struct CogwayFigures {
  /* NaN if it is not finite. */
  double loss;
  /* All figures, as the object of metrics.jsonl or of `eval`. It lasts until
   * this thread's next step or evaluation. */
  const char *json;
} CogwayFigures;

/* One optimizer step. `figures` may be NULL. */
bool cogwayStep(CogwayTrainer *trainer, CogwayBatch batch,
                CogwayFigures *figures);

/* The figures over all `count` batches, without dropout. */
bool cogwayEvaluate(CogwayTrainer *trainer, const CogwayBatch *batches,
                    size_t count, CogwayFigures *figures);

typedef struct CogwayParameter {
  const char *name;
  size_t rank;
  const int64_t *shape;
  /* The product of the shape. */
  size_t elements;
} CogwayParameter;

/* The parameters, with any adapters, sorted by name. Sets `count` to their
 * number. They last as long as the trainer. */
const CogwayParameter *cogwayListParameters(const CogwayTrainer *trainer,
                                            size_t *count);

/* Copy a whole parameter, which must have `elements`. Writing a weight that has
 * an adapter makes that add nothing, until it is written or trained again. */
bool cogwayReadWeight(CogwayTrainer *trainer, const char *name, float *values,
                      size_t elements);
bool cogwayWriteWeight(CogwayTrainer *trainer, const char *name,
                       const float *values, size_t elements);

/* Writes the model as transformers loads it, or its adapters for PEFT. */
bool cogwaySave(CogwayTrainer *trainer, const char *folder);

/* Save and restore the weights, the optimizer's state and the step. */
bool cogwaySaveCheckpoint(CogwayTrainer *trainer, const char *folder);
bool cogwayLoadCheckpoint(CogwayTrainer *trainer, const char *folder);

#ifdef __cplusplus
}
#endif

#endif /* COGWAY_COGWAY_H */
