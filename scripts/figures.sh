#!/bin/sh
# Repeats the runs of docs/results.md and copies their charts into docs/figures.
# Its argument is a folder with the files that the page lists under "The public sets".
set -eu
data=${1:?"Give the folder of the public sets, which docs/results.md describes."}
captions=$data/multi30k/raw

# The runs take an hour, so a set that is missing is reported before the first.
missing=
for set in europarl multi30k/raw alignment shakespeare cora/planetoid ett reviews/sst2 mnist; do
  [ -d "$data/$set" ] || missing="$missing $set"
done
if [ -n "$missing" ]; then
  echo "$data lacks these folders:$missing. docs/results.md says where to get their files." >&2
  exit 2
fi

for seed in 0 1 2; do
  regard compare --seed $seed --out runs/generated-$seed
done
cp runs/generated-0/length.svg docs/figures/generated.svg

regard compare --data "$data/europarl/train.tsv.gz" --test "$data/europarl/test.tsv.gz" \
  -m lstm -m lstm:luong-general --out runs/europarl
cp runs/europarl/length.svg docs/figures/europarl.svg

regard train translation --data "$captions/train.en.gz" --data "$captions/train.fr.gz" \
  --minutes 10 --out runs/multi30k
regard evaluate runs/multi30k \
  --data "$captions/test_2016_flickr.en.gz" --data "$captions/test_2016_flickr.fr.gz"

gpt="gpt(layers=4, heads=4, dim=128, context=64)"
regard compare language --data "$data/shakespeare/input.txt" --split 0.9,0,0.1 \
  -m "$gpt" -m "$gpt:kimi-delta" -m "$gpt:hybrid" --batch-size 12 --steps 2000 --out runs/shakespeare

regard compare recall --out runs/recall
cp runs/recall/pairs.svg docs/figures/recall.svg

regard compare graph --data "$data/cora/planetoid" --seeds 5 \
  -m graph:gat -m "graph(consistency=0):gat" -m mean
regard compare forecast --data "$data/ett/ETTh1.csv" --lookback 336 --horizon 96 \
  --split 8640,2880,2880 -m forecaster:patchtst -m linear -m last-value
regard compare sentiment --data "$data/reviews/sst2" -m encoder -m bag-of-words
regard train image --data "$data/mnist" --split 8000,0,2000
for task in sentiment image video graph forecast; do
  regard compare $task
done

python scripts/alignment_error.py "$data/alignment"
