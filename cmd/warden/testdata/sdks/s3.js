// Everyday calls of AWS's JavaScript SDK, on the bucket "acme". With the argument "write", it also changes objects.
import assert from "node:assert";
import { createReadStream, readFileSync } from "node:fs";
import { S3 } from "@aws-sdk/client-s3";
import { run } from "./everyday.js";

const s3 = new S3();
const Bucket = "acme";

async function expectObject(Key, want, Range) {
  const { Body } = await s3.getObject({ Bucket, Key, Range });
  assert(Buffer.from(want).equals(await Body.transformToByteArray()), "the bytes differ");
}

async function roundTrip(Key, Body, want = Body, more = {}) {
  await s3.putObject({ Bucket, Key, Body, ...more });
  await expectObject(Key, want);
}

async function uploadInParts(Key) {
  const { UploadId } = await s3.createMultipartUpload({ Bucket, Key });
  const { ETag } = await s3.uploadPart({ Bucket, Key, UploadId, PartNumber: 1, Body: "a part" });
  await s3.listParts({ Bucket, Key, UploadId });
  await s3.completeMultipartUpload({ Bucket, Key, UploadId, MultipartUpload: { Parts: [{ ETag, PartNumber: 1 }] } });
  await expectObject(Key, "a part");
}

const writes = [
  () => roundTrip("js/a b+é.txt", "hello", "hello", { Metadata: { owner: "ada" } }),
  () => roundTrip("js/small", createReadStream("small.txt"), readFileSync("small.txt")),
  () => roundTrip("js/stream", createReadStream("big.bin"), readFileSync("big.bin")),
  () => roundTrip("js/buffer", readFileSync("big.bin")),
  () => uploadInParts("js/parts"),
  async () => {
    const { UploadId } = await s3.createMultipartUpload({ Bucket, Key: "js/left" });
    await s3.abortMultipartUpload({ Bucket, Key: "js/left", UploadId });
  },
  () => s3.copyObject({ Bucket, Key: "js/copy", CopySource: "acme/js/small" }),
  () => s3.deleteObject({ Bucket, Key: "js/copy" }),
  () => s3.deleteObjects({ Bucket, Delete: { Objects: [{ Key: "js/stream" }, { Key: "js/buffer" }] } }),
];
const reads = [
  () => s3.headBucket({ Bucket }),
  () => s3.listObjectsV2({ Bucket, Prefix: "js/", Delimiter: "/", MaxKeys: 1 }),
  () => s3.listObjects({ Bucket, MaxKeys: 1 }),
  async () => assert.equal((await s3.headObject({ Bucket, Key: "js/a b+é.txt" })).Metadata.owner, "ada"),
  () => expectObject("js/a b+é.txt", "hello"),
  () => expectObject("js/a b+é.txt", "ell", "bytes=1-3"),
  () => s3.getObjectTagging({ Bucket, Key: "js/small" }),
];
await run(process.argv[2] === "write" ? writes : reads);
