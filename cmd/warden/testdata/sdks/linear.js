// Makes the everyday calls of Linear's SDK, and prints those that fail or return a credential.
import { LinearClient } from "@linear/sdk";

const linear = new LinearClient({ apiKey: process.env.LINEAR_API_KEY });
const [viewer, issue, team, project] = await Promise.all([
  linear.viewer, linear.issue("APP-7"), linear.team("id"), linear.project("id"),
]);
const calls = [
  () => linear.viewer, () => linear.organization, () => linear.users(), () => linear.user("id"),
  () => linear.teams(), () => linear.team("id"), () => linear.issue("APP-7"), () => linear.issues({ first: 9 }),
  () => linear.searchIssues("crash"), () => linear.issueLabels(), () => linear.workflowStates(),
  () => linear.projects(), () => linear.project("id"), () => linear.cycles(), () => linear.comments(),
  () => linear.documents(), () => linear.initiatives(), () => linear.notifications(), () => linear.projectUpdates(),
  () => linear.projectMilestones(), () => linear.customViews(), () => linear.issuePriorityValues,
  () => viewer.assignedIssues(), () => viewer.createdIssues(), () => viewer.teams(),
  () => issue.assignee, () => issue.state, () => issue.team, () => issue.comments(), () => issue.labels(),
  () => issue.children(), () => issue.attachments(), () => issue.history(), () => issue.relations(),
  () => team.issues(), () => team.members(), () => team.states(), () => team.activeCycle, () => project.issues(),
  () => linear.createIssue({ teamId: "id", title: "t" }), () => linear.updateIssue("id", { title: "u" }),
  () => linear.issueAddLabel("id", "id"), () => linear.issueRemoveLabel("id", "id"),
  () => linear.createIssueRelation({ issueId: "id", relatedIssueId: "id", type: "blocks" }),
  () => linear.createIssueLabel({ name: "bug" }), () => linear.archiveIssue("id"), () => linear.unarchiveIssue("id"),
  () => linear.createComment({ issueId: "id", body: "b" }), () => linear.updateComment("id", { body: "c" }),
  () => linear.createReaction({ issueId: "id", emoji: "+1" }),
  () => linear.createAttachment({ issueId: "id", title: "t", url: "https://example.com" }),
  () => linear.attachmentLinkURL("id", "https://example.com"),
  () => linear.client.rawRequest("{ viewer { h: calendarHash } }"),
];
for (const call of calls) {
  try {
    if (JSON.stringify(await call()).includes("CANARY")) console.log("CANARY in", String(call));
  } catch (error) {
    console.log("FAILED", String(call), error.message);
  }
}
console.log(calls.length, "calls; calendarHash is", viewer.calendarHash);
await linear.deleteIssue("id").catch((error) => console.log(error.message));
