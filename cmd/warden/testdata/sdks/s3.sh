# Everyday commands of the AWS CLI, on the bucket "acme". With the argument "write", it changes objects.
try() {
  if out=$(eval "$1" 2>&1); then echo "ok $1"; else echo "FAILED $1:" $out; fi
}

if [ "$1" = write ]; then
  mkdir -p site/css && echo a >site/index.html && echo b >'site/css/a b.css' && echo '{}' >site/old.json
  try 'aws s3 cp small.txt s3://acme/cli/ --metadata owner=ada --cache-control no-cache'
  try 'aws s3 cp big.bin s3://acme/cli/'
  try 'echo piped | aws s3 cp - s3://acme/cli/piped'
  try 'aws s3 sync site s3://acme/site'
  try 'rm site/old.json && aws s3 sync site s3://acme/site --delete'
  try 'aws s3 cp s3://acme/site s3://acme/spare --recursive'
  try 'aws s3 mv s3://acme/cli/piped s3://acme/cli/moved'
  try 'aws s3 rm s3://acme/spare --recursive'
  try 'aws s3api put-object --bucket acme --key cli/api --body small.txt'
else
  try 'aws s3 ls s3://acme | grep cli/'
  try 'aws s3 ls s3://acme/cli/ --recursive --summarize | grep "Total Objects: 4"'
  try 'aws s3 cp s3://acme/cli/moved - | grep piped'
  try 'aws s3 cp s3://acme/cli/big.bin got.bin && cmp got.bin big.bin'
  try 'aws s3 sync s3://acme/site got && diff -r got site'
  try 'aws s3api head-object --bucket acme --key cli/small.txt | grep ada'
  try 'aws s3api get-object --bucket acme --key cli/api got.txt && cmp got.txt small.txt'
fi
