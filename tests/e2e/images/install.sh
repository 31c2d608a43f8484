#!/usr/bin/env bash
# install.sh RECIPE FOLDER makes the Python environment that stands in for an image.
set -euo pipefail
folder=$(realpath --canonicalize-missing "$2")
cd "$1"

rm -rf "$folder"
micromamba create --yes --quiet --prefix "$folder" --file environment.yml
set -a
# shellcheck source=/dev/null
source ./uv.env
"$folder/bin/uv" --quiet pip install --python "$folder/bin/python" --requirements requirements.txt

# A container sees the folder at /opt/image, and the recipe's swaps at /opt/swaps.
grep --recursive --files-with-matches --null -I --fixed-strings "$folder/bin/python" "$folder/bin" |
  xargs --null --no-run-if-empty sed --in-place "s|$folder/bin/python|/opt/image/bin/python|"
echo /opt/swaps >"$("$folder/bin/python" -c 'import site; print(site.getsitepackages()[0])')/swaps.pth"
