// Everyday reads of Notion's SDK.
import { Client, collectPaginatedAPI } from "@notionhq/client";
import { run } from "./everyday.js";

const notion = new Client({ auth: process.env.NOTION_TOKEN });
const id = "59833787-2cf9-4fdf-8782-e53db20768a5";

await run([
  () => notion.search({ query: "roadmap", filter: { property: "object", value: "page" } }),
  () => notion.users.me({}),
  () => notion.users.list({}),
  () => notion.users.retrieve({ user_id: id }),
  () => notion.pages.retrieve({ page_id: id, filter_properties: ["title"] }),
  () => notion.pages.retrieveMarkdown({ page_id: id }),
  () => notion.pages.properties.retrieve({ page_id: id, property_id: "title" }),
  // Notion gives a property's ID in this encoding, and its characters can be any.
  () => notion.pages.properties.retrieve({ page_id: id, property_id: "%3AUPp" }),
  () => notion.blocks.retrieve({ block_id: id }),
  () => collectPaginatedAPI(notion.blocks.children.list, { block_id: id }),
  () => notion.databases.retrieve({ database_id: id }),
  () => notion.dataSources.retrieve({ data_source_id: id }),
  () => notion.dataSources.query({ data_source_id: id, filter: { property: "Done", checkbox: { equals: true } } }),
  () => notion.dataSources.listTemplates({ data_source_id: id }),
  () => notion.request({ method: "post", path: `databases/${id}/query`, body: {} }), // Older versions send this.
  () => notion.comments.list({ block_id: id }),
  () => notion.comments.retrieve({ comment_id: id }),
  () => notion.views.list({ database_id: id }),
  () => notion.views.retrieve({ view_id: id }),
  () => notion.fileUploads.list({}),
]);
