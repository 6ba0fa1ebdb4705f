"""Has TensorFlow write TFRecords, in a process that PyTorch is not in.

Its argument is a JSON file, which maps each path to a list of features by name.
"""

import json
import sys
from pathlib import Path

import tensorflow as tf


def encode(name, values):
    if name == "masked_lm_weights":
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


for path, records in json.loads(Path(sys.argv[1]).read_text()).items():
    with tf.io.TFRecordWriter(path, "GZIP" if path.endswith(".gz") else "") as writer:
        for record in records:
            feature = {name: encode(name, values) for name, values in record.items()}
            example = tf.train.Example(features=tf.train.Features(feature=feature))
            writer.write(example.SerializeToString())
