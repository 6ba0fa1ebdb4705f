"""Does a job with transformers' Trainer in bf16, and prints its held-out figures."""

import json
import sys
from pathlib import Path
from typing import Any

import transformers

from bench.fine_tuning.jobs import JOBS, PREFIX, Job

MODELS: dict[str, Any] = {
    "classify": transformers.AutoModelForSequenceClassification,
    "causal-lm": transformers.AutoModelForCausalLM,
    "translate": transformers.AutoModelForSeq2SeqLM,
}


def read_rows(job: Job, tokenizer: Any, files: list[Path]) -> list[dict[str, Any]]:
    texts = [path.read_text() for path in files]
    if job.task == "causal-lm":
        ids = tokenizer(texts[0], add_special_tokens=False, verbose=False).input_ids
        windows = [ids[i : i + job.length] for i in range(0, len(ids), job.length)]
        return [{"input_ids": window, "labels": window} for window in windows]

    limit = {"truncation": True, "max_length": job.length}
    if job.task == "translate":
        sources, targets = (text.splitlines() for text in texts)
        sources = [PREFIX + source for source in sources]
        columns = tokenizer(sources, text_target=targets, **limit)
    else:
        header, *rows = (line.split("\t") for line in texts[0].splitlines())
        cells = dict(zip(header, zip(*rows, strict=True), strict=True))
        columns = tokenizer(list(cells["text"]), **limit)
        classes = sorted(set(cells["label"]))
        columns["label"] = [classes.index(label) for label in cells["label"]]
    return [
        dict(zip(columns, row, strict=True))
        for row in zip(*columns.values(), strict=True)
    ]


def measure_accuracy(result: Any) -> dict[str, float]:
    return {"accuracy": (result.predictions.argmax(-1) == result.label_ids).mean()}


def main(job: Job, data: Path, output: str) -> None:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(job.model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = MODELS[job.task].from_pretrained(job.model, dtype="float32")
    if job.lora_rank:
        # The other jobs should not wait for this import.
        import peft

        adapters = peft.LoraConfig(
            r=job.lora_rank,
            lora_alpha=2 * job.lora_rank,
            target_modules="all-linear",
            task_type="CAUSAL_LM",
        )
        model = peft.get_peft_model(model, adapters)

    classifies = job.task == "classify"
    arguments = transformers.TrainingArguments(
        output,
        use_cpu=True,
        bf16=True,
        max_steps=job.steps,
        learning_rate=job.lr,
        per_device_train_batch_size=job.batch_size,
        per_device_eval_batch_size=job.batch_size,
        prediction_loss_only=not classifies,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        model,
        arguments,
        None if classifies else transformers.DataCollatorForSeq2Seq(tokenizer),
        train_dataset=read_rows(job, tokenizer, job.list_files(data, "train")),
        eval_dataset=read_rows(job, tokenizer, job.list_files(data, "valid")),
        processing_class=tokenizer,
        compute_metrics=measure_accuracy if classifies else None,
    )
    trainer.train()
    figures = trainer.evaluate()
    trainer.save_model()
    print(json.dumps(figures))


if __name__ == "__main__":
    main(JOBS[sys.argv[1]], Path(sys.argv[2]), sys.argv[3])
